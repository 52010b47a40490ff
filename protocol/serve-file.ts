import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** What a running host writes to `serve.json` in its home. */
export interface ServeFile {
  url: string;
  token: string;
  pid: number;
  version: string;
}

export function resolveHome(home?: string): string {
  return resolve(home || process.env.ROOKERY_HOME || join(homedir(), ".rookery"));
}

/** Tells a home from a copy of it, by whatever path either is reached. */
export function homeIdentity(home: string): string {
  const { dev, ino } = statSync(home, { bigint: true });
  return `${dev}/${ino}`;
}

export function readServeFile(home: string): ServeFile {
  const { home: servedHome, ...address } = JSON.parse(readFileSync(join(home, "serve.json"), "utf8"));
  if (servedHome && servedHome !== homeIdentity(home)) throw new Error("its serve.json was copied from another home");
  return address;
}
