import { createPatch } from "diff";

const PATIENCE_MS = 200;

export function unifiedDiff(path: string, before: string, after: string): string {
  const patch = createPatch(path, before, after, undefined, undefined, { timeout: PATIENCE_MS });
  if (patch) return patch.slice(patch.indexOf("--- "));
  // Files that have little in common take long to compare, and the new text says it all.
  return `--- ${path}\n+++ ${path}\n@@ rewritten @@\n${after.replace(/^/gm, "+")}`;
}
