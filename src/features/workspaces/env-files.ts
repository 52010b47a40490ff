// A `.env` that git neither tracks nor ignores is treated as ignored, so that no branch holds its secrets.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Git } from "../../lib/git.ts";

export const isEnvFile = (path: string) =>
  /^\.env(\.|$)/.test(basename(path)) && !/(\.(example|sample|template|dist)|\/)$/.test(path);

const recordIn = (gitDirectory: string) => join(gitDirectory, "rookery-env-files");

/** The copies that a checkout's snapshots leave out. */
export function envCopiesIn(gitDirectory: string): string[] {
  const record = recordIn(gitDirectory);
  return existsSync(record) ? readFileSync(record, "utf8").split("\0").filter(Boolean) : [];
}

export async function noteEnvCopies(git: Git, paths: readonly string[]): Promise<void> {
  if (paths.length) writeFileSync(recordIn(await git.directory()), `${paths.join("\0")}\0`, { flag: "a" });
}
