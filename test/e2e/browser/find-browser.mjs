// Plain JavaScript, since the benchmark uses it too.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { findNatsServer } from "../../support/cluster-processes.mjs";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

export function findChromium() {
  const directories = (process.env.PATH ?? "").split(delimiter);
  const path = NAMES.flatMap((name) => directories.map((directory) => join(directory, name))).find(existsSync);
  if (!path) throw new Error(`This needs one of these on PATH: ${NAMES.join(", ")}.`);
  return path;
}

/** For vitest, which runs it before the tests' PATH is emptied. */
export default function findPrograms({ provide }) {
  provide("browser", findChromium());
  provide("natsServer", findNatsServer());
}
