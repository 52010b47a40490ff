import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface RecordFiles {
  "prompt.md"?: string;
  "out.md"?: string;
  "error.md"?: string;
  "result.md"?: string;
  "list.md"?: string;
  "transcript.md"?: string;
  "script.js"?: string;
  "changes.diff"?: string;
  "meta.json"?: string;
}

/** Writes a record's files in the order given. One given as undefined is removed, if an earlier attempt left it. */
export function writeRecord(directory: string, files: RecordFiles): void {
  const isNew = mkdirSync(directory, { recursive: true, mode: 0o700 }) !== undefined;
  for (const [name, content] of Object.entries(files)) {
    if (content !== undefined) writeFileSync(join(directory, name), content);
    else if (!isNew) rmSync(join(directory, name), { force: true });
  }
}
