export interface DiffLine {
  kind: "file" | "hunk" | "added" | "removed" | "same";
  text: string;
  /** In the new file; for a removed line, in the old one. */
  number?: number;
  /** An unchanged line's number in the old file. */
  before?: number;
}

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;

/** A hunk says how many lines it has, which is the only way to tell a removed "-- x" from a file's header. */
export function diffLines(diff: string): DiffLine[] {
  let [before, beforeLeft, after, afterLeft] = [0, 0, 0, 0];
  const texts = diff.replace(/\r?\n$/, "").split(/\r?\n/);
  return texts.map((text): DiffLine => {
    const hunk = HUNK.exec(text);
    if (hunk) {
      [before = 0, beforeLeft = 0, after = 0, afterLeft = 0] = hunk.slice(1).map((digits) => Number(digits ?? 1));
      return { kind: "hunk", text };
    }
    if ((beforeLeft <= 0 && afterLeft <= 0) || text.startsWith("\\")) return { kind: "file", text };
    if (!text.startsWith("+")) beforeLeft--;
    if (!text.startsWith("-")) afterLeft--;
    if (text.startsWith("+")) return { kind: "added", text, number: after++ };
    if (text.startsWith("-")) return { kind: "removed", text, number: before++ };
    return { kind: "same", text, number: after++, before: before++ };
  });
}

export interface FileDiff {
  name: string;
  oldName: string;
  /** Such as "new file" or "rename from a.txt". */
  remarks: string[];
  hunks: string;
}

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Git quotes a name as C does, if it has a quote, a backslash or a control character. */
function unquoted(name: string): string {
  if (!name.startsWith('"')) return name;
  return name
    .slice(1, -1)
    .replace(/\\(?:([0-7]{3})|(.))/g, (_, octal, char) =>
      octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[char] ?? char),
    );
}

/** Takes apart what `git diff` printed. */
export function fileDiffs(diff: string): FileDiff[] {
  // Not /^diff/m, for which a carriage return inside a changed line would start a file too.
  const parts = `\n${diff}`.split("\ndiff --git ").slice(1);
  return parts.map((part) => {
    const start = part.indexOf("\n@@ ");
    const [both = "", ...header] = (start < 0 ? part : part.slice(0, start)).split("\n");
    const [from, to] = header.flatMap((line) => /^(?:rename|copy) (?:from|to) (.*)/s.exec(line)?.[1] ?? []);
    // Names can have spaces, but unless the file moved, the two are the same.
    const name = to ?? both.slice((both.length + 1) / 2).replace(/^("?)b\//, "$1");
    const remarks = header.flatMap(
      (line) => /^(new file|deleted file|new mode \d+|(rename|copy) from .*|Binary file)/s.exec(line)?.[0] ?? [],
    );
    return {
      name: unquoted(name),
      oldName: unquoted(from ?? name),
      remarks: remarks.map((each) => each.replace("Binary", "binary")),
      hunks: start < 0 ? "" : part.slice(start + 1),
    };
  });
}
