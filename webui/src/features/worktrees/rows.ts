// A diff as one flat list, so that only the rows in sight have to be built.
import { type DiffLine, diffLines, type FileDiff, fileDiffs } from "../../lib/diffs.ts";

const BLOCK_LINES = 100;

/** Neighbouring lines of one side of a file, which are highlighted together. */
export interface Block {
  path: string;
  texts: string[];
}

export interface Line {
  kind: DiffLine["kind"];
  /** What a comment on it is addressed to. */
  place: { path: string; line: number; side: "old" | "new" };
  before: number | undefined;
  block: Block;
  index: number;
}

export interface ChangedFile extends FileDiff {
  /** Text stands for a hunk's heading, or a remark of git's. */
  lines: (Line | string)[];
}

export type Row = { file: ChangedFile } & ({ is: "file" } | { is: "note"; text: string } | LinesRow);
/** One line, or the old and the new side by side. */
type LinesRow = { is: "lines"; lines: (Line | undefined)[] };

function linesOf({ name, oldName, hunks }: FileDiff): ChangedFile["lines"] {
  let blocks: Partial<Record<"old" | "new", Block>> = {};
  function add(side: "old" | "new", text: string) {
    let block = blocks[side];
    if (!block || block.texts.length >= BLOCK_LINES) block = { path: side === "old" ? oldName : name, texts: [] };
    blocks[side] = block;
    return { block, index: block.texts.push(text.slice(1)) - 1 };
  }
  return (hunks ? diffLines(hunks) : []).map(({ kind, text, number, before }) => {
    if (kind === "hunk") blocks = {};
    if (number === undefined) return text;
    if (kind === "same") add("old", text);
    const side = kind === "removed" ? "old" : "new";
    const { block, index } = add(side, text);
    return { kind, place: { path: block.path, line: number, side }, before, block, index };
  });
}

export const changedFiles = (diff: string): ChangedFile[] =>
  fileDiffs(diff).map((file) => ({ ...file, lines: linesOf(file) }));

export function rowsOf(file: ChangedFile, split: boolean): Row[] {
  const rows: Row[] = [];
  /** Rows with a removed line, of which the first `paired` have an added one beside it. */
  let [removed, paired]: [LinesRow[], number] = [[], 0];
  for (const line of file.lines) {
    if (typeof line === "string" ? line.startsWith("@@") : line.kind === "same") [removed, paired] = [[], 0];
    if (typeof line === "string") rows.push({ file, is: "note", text: line });
    else if (!split) rows.push({ file, is: "lines", lines: [line] });
    else if (line.kind === "added" && paired < removed.length) removed[paired++]?.lines.splice(1, 1, line);
    else {
      const lines = [line.kind === "added" ? undefined : line, line.kind === "removed" ? undefined : line];
      const row = { file, is: "lines" as const, lines };
      rows.push(row);
      if (line.kind === "removed") removed.push(row);
    }
  }
  return rows;
}
