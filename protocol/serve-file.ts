import { readFileSync } from "node:fs";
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

export function readServeFile(home: string): ServeFile {
  return JSON.parse(readFileSync(join(home, "serve.json"), "utf8"));
}
