// Runs before the tests' PATH is emptied.
import { findProgram } from "../../src/agents/programs.ts";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

export default function findBrowser({ provide }) {
  const path = NAMES.map((name) => findProgram(name, process.env, "/")).find(Boolean);
  if (!path) throw new Error(`The browser tests need one of these on PATH: ${NAMES.join(", ")}.`);
  provide("browser", path);
}
