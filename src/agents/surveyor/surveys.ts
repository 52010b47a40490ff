import { lstatSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";
import { oneLine, plural } from "../../../protocol/format/text.ts";
import { type Inspection, readGit, ripgrep } from "../../lib/ripgrep.ts";
import type { Request, Topic } from "./request.ts";

export interface Finding {
  path: string;
  line?: number;
  note: string;
}

export interface Survey {
  title: string;
  findings: Finding[];
}

const MAX_SHOWN_FILE_BYTES = 4 * 1024 * 1024;

const size = (bytes: number) =>
  bytes < 1000 ? `${bytes} B` : bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
const relative = (path: string) => path.replace(/^\.\//, "");

export async function listFiles(where: Inspection): Promise<{ path: string; bytes: number; changedAt: number }[]> {
  const paths = (await ripgrep(["--files", "--null", "--", "."], where))
    .split("\0")
    .filter(Boolean)
    .map(relative)
    .sort();
  return paths.flatMap((path) => {
    const stat = lstatSync(join(where.cwd, path), { throwIfNoEntry: false });
    return stat ? [{ path, bytes: stat.size, changedAt: stat.mtimeMs }] : [];
  });
}

async function matches(pattern: string[], where: Inspection): Promise<Finding[]> {
  const found = await ripgrep(
    ["--line-number", "--null", "--sort=path", "--max-columns=300", "--max-columns-preview", ...pattern, "--", "."],
    where,
  );
  return [...found.matchAll(/^([^\0\n]+)\0(\d+):(.*)$/gm)].map(([, path = "", line, text = ""]) => ({
    path: relative(path),
    line: Number(line),
    note: oneLine(text, 100),
  }));
}

const CHANGE_WORDS: Record<string, string> = {
  "?": "new, untracked",
  A: "added",
  D: "deleted",
  M: "modified",
  U: "in conflict",
};

export const SURVEYS: Record<Topic, (request: Request, where: Inspection) => Promise<Survey>> = {
  async changes(_request, where) {
    const status = await readGit("status", ["--short", "--no-branch", "--no-renames", "--", "."], where).catch(
      () => undefined,
    );
    if (status === undefined) return { title: "Changed files (this is no git repository)", findings: [] };
    const lines = status.split("\n").filter(Boolean);
    return {
      title: "Changed files",
      findings: lines.map((line) => ({
        path: line.slice(3).replace(/^"|"$/g, ""),
        note: CHANGE_WORDS[line.trim()[0] ?? ""] ?? "changed",
      })),
    };
  },

  todos: async (_request, where) => ({
    title: "TODO and FIXME notes",
    findings: await matches(["-e", "\\b(TODO|FIXME)\\b"], where),
  }),

  search: async ({ needle = "" }, where) => ({
    title: `Lines with ${JSON.stringify(needle)}`,
    findings: await matches(["--fixed-strings", "-e", needle], where),
  }),

  async largest(_request, where) {
    const files = (await listFiles(where)).sort((a, b) => b.bytes - a.bytes);
    return { title: "Largest files", findings: files.map(({ path, bytes }) => ({ path, note: size(bytes) })) };
  },

  async overview(_request, where) {
    const kinds = new Map<string, { files: number; bytes: number }>();
    for (const { path, bytes } of await listFiles(where)) {
      const kind = kinds.get(extname(path)) ?? { files: 0, bytes: 0 };
      kinds.set(extname(path), { files: kind.files + 1, bytes: kind.bytes + bytes });
    }
    const ranked = [...kinds].sort(([, a], [, b]) => b.bytes - a.bytes);
    return {
      title: "Kinds of file",
      findings: ranked.map(([kind, { files, bytes }]) => ({
        path: kind ? `*${kind}` : "(no extension)",
        note: `${plural(files, "file")}, ${size(bytes)}`,
      })),
    };
  },
};

/** Which of the directory's files a text names, most often first. */
export async function digest(text: string, where: Inspection): Promise<Survey> {
  const files = new Set((await listFiles(where)).map(({ path }) => path));
  const counts = new Map<string, number>();
  for (const word of text.split(/[\s:`"',()]+/)) if (files.has(word)) counts.set(word, (counts.get(word) ?? 0) + 1);
  const ranked = [...counts].sort(([, a], [, b]) => b - a);
  return {
    title: "Files named in the reports",
    findings: ranked.map(([path, count]) => ({ path, note: plural(count, "mention") })),
  };
}

export function excerpt({ path, line = 1 }: Finding, cwd: string): string {
  const stat = lstatSync(join(cwd, path), { throwIfNoEntry: false });
  if (!stat?.isFile() || stat.size > MAX_SHOWN_FILE_BYTES) return "It is not a file that I can show.";
  const text = readFileSync(join(cwd, path), "utf8");
  if (text.includes("\0")) return `It is a binary file of ${size(stat.size)}.`;
  const lines = text.trimEnd().split(/\r?\n/);
  const from = Math.max(0, line - 3);
  const shown = lines.slice(from, from + 5).map((each, i) => `    ${from + i + 1}: ${each.slice(0, 120)}`);
  return `${plural(lines.length, "line")}, ${size(stat.size)}:\n\n${shown.join("\n")}`;
}
