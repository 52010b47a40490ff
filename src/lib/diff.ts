import { createPatch } from "diff";
import { cut } from "../../protocol/format/text.ts";

const TIMEOUT_MS = 200;
const MAX_LOGGED = 100_000;

export function unifiedDiff(path: string, before: string, after: string): string {
  const patch = createPatch(path, before, after, undefined, undefined, { timeout: TIMEOUT_MS });
  if (patch) return patch.slice(patch.indexOf("--- "));
  // Files that have little in common take long to compare, and the new text says it all.
  return `--- ${path}\n+++ ${path}\n@@ rewritten @@\n${after.replace(/^/gm, "+")}`;
}

/** For a transcript, where the edit has already been decided on. */
export function shortDiff(diff: string): string {
  if (diff.length <= MAX_LOGGED) return diff;
  return `${cut(diff, MAX_LOGGED)}\n@@ cut: ${diff.length - MAX_LOGGED} more characters @@\n`;
}
