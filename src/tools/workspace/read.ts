import { statSync } from "node:fs";
import { relative, resolve } from "node:path";
import * as z from "zod";
import { optionalBoolean, optionalString, positive, revision, string } from "../../../protocol/common.ts";
import { cut } from "../../../protocol/format/text.ts";
import type { Turn } from "../../core/session/backend.ts";
import { pathDenial, readablePath } from "../../core/session/paths.ts";
import { isInside } from "../../lib/files.ts";
import { readMedia } from "../../lib/media.ts";
import { type Inspection, readGit, ripgrep } from "../../lib/ripgrep.ts";
import { textLines } from "../../lib/text-file.ts";
import { MAX_OUTPUT, workspaceTool } from "../tool.ts";

const MAX_READ_BYTES = 256 * 1024 * 1024;
const CUT_NOTE = /^\[cut at \d+ bytes\]$/;
const MAX_MATCH_LENGTH = 500;
const PAGE = MAX_OUTPUT - 200;

const where = (turn: Turn): Inspection => ({
  cwd: turn.workdir,
  env: turn.childEnv([], true),
  signal: turn.signal,
  processes: turn.processes,
});

const isFilter = (glob?: string) => Boolean(glob) && !/^(\*\*\/)?\*\*?$/.test(glob ?? "");

/** The end of a ripgrep command line: the path to search, without the host's home if that lies in it. */
function searchRoot(turn: Turn, path = ".", glob?: string): string[] {
  const { fileScope, workdir } = turn;
  const root = readablePath(fileScope, path);
  if (!statSync(root, { throwIfNoEntry: false })) throw new Error(`${path} does not exist.`);
  const home = isInside(root, fileScope.home)
    ? [`--glob=!/${relative(workdir, fileScope.home).replace(/[^\w/]/g, "\\$&")}`]
    : [];
  return [
    ...(isFilter(glob) ? [`--glob=${glob}`] : []),
    ...home,
    "--",
    isInside(workdir, root) ? `./${relative(workdir, root)}` : root,
  ];
}

const withoutDot = (path: string) => path.replace(/^\.\//, "");

async function listFiles(turn: Turn, path?: string, glob?: string): Promise<string[]> {
  const listed = await ripgrep(["--files", ...searchRoot(turn, path, glob)], where(turn));
  return listed.split("\n").filter(Boolean).map(withoutDot);
}

/** Leaves out what `deny.paths` names, and what git ignores: to ripgrep, a match of a glob is wanted even then. */
async function wantedFiles(turn: Turn, path?: string, glob?: string): Promise<(file: string) => boolean> {
  const { fileScope } = turn;
  const files = isFilter(glob) ? new Set(await listFiles(turn, path)) : undefined;
  return (file) => CUT_NOTE.test(file) || ((files?.has(file) ?? true) && !pathDenial(fileScope, file));
}

const read_file = workspaceTool({
  description:
    "Read a text file, an image or a PDF in the working directory, or a record whose path you were given. Lines are numbered.",
  params: z.object({
    path: string,
    offset: positive.optional().describe("The first line, from 1."),
    limit: positive.optional().describe("How many lines."),
    column: positive.optional().describe("Where in the first line to start, for very long lines."),
  }),
  needs: "read-only",
  async run({ path, offset = 1, limit = Infinity, column = 1 }, turn) {
    const file = readablePath(turn.fileScope, path);
    const stat = statSync(file, { throwIfNoEntry: false });
    if (!stat?.isFile())
      throw new Error(stat?.isDirectory() ? `${path} is a directory. Use list_files.` : `There is no file ${path}.`);
    if (stat.size > MAX_READ_BYTES) throw new Error(`${path} is larger than 256 MiB. Use grep.`);
    turn.session.secrets.addFile(file, resolve(turn.workdir, path));
    const media = await readMedia(file, path);
    if (media) return { ok: true, text: `[${path}, ${media.mediaType}]`, files: [media] };
    let note = "";
    let page = "";
    let number = 0;
    for await (const decode of textLines(file, path, (text) => turn.redact(text))) {
      if (++number < offset) continue;
      const whole = decode();
      const line = whole.text.slice(number === offset ? column - 1 : 0);
      if (number >= offset + limit || (page && page.length + line.length > PAGE))
        return `${note}${page}[More from offset ${number}]`;
      note ||= whole.note ? `[${whole.note} Only the shell can change it.]\n` : "";
      if (line.length > PAGE)
        return `${note}${number}\t${line.slice(0, PAGE)}\n[More from offset ${number}, column ${column + PAGE}]`;
      page += `${number}\t${line}\n`;
    }
    return note + page || `(The file has ${number} lines.)`;
  },
});

const list_files = workspaceTool({
  description: "List the files under a directory, leaving out what git ignores.",
  params: z.object({ path: optionalString, glob: optionalString.describe("For example **/*.ts") }),
  needs: "read-only",
  async run({ path, glob }, turn) {
    const [files, isWanted] = await Promise.all([listFiles(turn, path, glob), wantedFiles(turn, path, glob)]);
    return files.filter(isWanted).sort().join("\n") || "No files.";
  },
});

const grep = workspaceTool({
  description: "Search files for a regular expression (Rust syntax). Returns path:line:text.",
  params: z.object({ pattern: string, path: optionalString, glob: optionalString, ignore_case: optionalBoolean }),
  needs: "read-only",
  async run({ pattern, path, glob, ignore_case }, turn) {
    // Lines are cut to length only once they are masked: half a secret would not be recognised.
    const flags = [
      "--null",
      "--line-number",
      "--with-filename",
      "--sort=path",
      "--max-columns=5000",
      "--max-columns-preview",
    ];
    const args = [
      ...flags,
      ...(ignore_case ? ["--ignore-case"] : []),
      `--regexp=${pattern}`,
      ...searchRoot(turn, path, glob),
    ];
    const [found, isWanted] = await Promise.all([ripgrep(args, where(turn)), wantedFiles(turn, path, glob)]);
    const matches = found
      .split("\n")
      .map((line) => withoutDot(line).split("\0") as [file: string, rest?: string])
      .filter(([file]) => file && isWanted(file));
    for (const file of new Set(matches.map(([file]) => file)))
      turn.session.secrets.addFile(resolve(turn.workdir, file));
    const lines = matches.map(([file, rest]) => {
      if (rest === undefined) return `${file}\n`;
      const line = turn.redact(rest.replace(/\r$/, ""));
      const notes = [
        line.length > MAX_MATCH_LENGTH && "[line cut]",
        line.includes("\ufffd") && "[not UTF-8: read_file shows its bytes]",
      ];
      return `${[`${file}:${cut(line, MAX_MATCH_LENGTH)}`, ...notes.filter(Boolean)].join(" ")}\n`;
    });
    return lines.join("") || "No matches.";
  },
});

/** `root`, or if its diff holds a file that `deny.paths` names, the other files of that diff. */
async function shownPaths(turn: Turn, command: string, options: string[], root: string): Promise<string[]> {
  const { fileScope } = turn;
  if (!fileScope.denyPaths?.length || (command !== "diff" && command !== "show")) return [root];
  const listing = ["--format=", "--name-only", "--no-renames", "-z", ...options, "--", root];
  const files = (await readGit(command, listing, where(turn))).split("\0").filter(Boolean);
  return files.some((file) => pathDenial(fileScope, file))
    ? files.filter((file) => !pathDenial(fileScope, file))
    : [root];
}

const git_read = workspaceTool({
  description: "Look at the repository: status, diff (against HEAD, or `revision`), log, or show (one commit).",
  params: z.object({
    command: z.enum(["status", "diff", "log", "show"]),
    revision: revision.optional(),
    path: optionalString,
    limit: positive.optional().describe("Commits for log; 20 if left out."),
  }),
  needs: "read-only",
  async run({ command, revision = "HEAD", path = ".", limit = 20 }, turn) {
    const options = {
      status: ["--short", "--branch"],
      diff: ["--relative", revision],
      log: [`--max-count=${limit}`, "--format=%h %as %an: %s", revision],
      show: ["--relative", `${revision}^{commit}`],
    };
    const paths = await shownPaths(turn, command, options[command], readablePath(turn.fileScope, path));
    const shown = paths.length ? await readGit(command, [...options[command], "--", ...paths], where(turn)) : "";
    turn.session.secrets.addDiff(shown);
    return shown || "Nothing to show.";
  },
});

export const readingTools = { read_file, list_files, grep, git_read };
