// A local MCP server runs outside the sandbox, and agents can write the project. So the project's files that decide
// what such a server runs need trust, whichever config names it.
import { statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { McpServerConfig } from "../../protocol/config.ts";
import { isInside, readUserFile, realPath } from "../lib/files.ts";
import type { Trust } from "./trust.ts";

const SCRIPT = /\.([cm]?[jt]sx?|py|rb|sh|php|pl|lua|jar|so)$/i;
/** What a server keeps its data in changes as it works. */
const DATA = /\.(db|sqlite3?|duckdb|log|jsonl|csv|parquet)$/i;

/** What a launcher reads to choose the code that it runs. */
const MANIFESTS: [launcher: RegExp, files: string[]][] = [
  [/^(npx|bunx|pnpx)$/, [".npmrc"]],
  [/^(npm|pnpm|yarn|bun)$/, [".npmrc", "package.json"]],
  [/^(uv|poetry|pdm)$/, ["pyproject.toml", "uv.toml"]],
  [/^deno$/, ["deno.json", "deno.jsonc"]],
  [/^make$/, ["Makefile"]],
];

const JS_IMPORT = /\b(?:from|import|require)[\s(]{0,20}["'](\.\.?\/[^"'\n]{0,300})["']/g;
const PYTHON_IMPORT = /^[ \t]*(?:from +([\w.]+) +)?import +([\w., ]+)/gm;

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function textOf(path: string): string {
  try {
    return readUserFile(path) ?? "";
  } catch {
    return "";
  }
}

/** An argument may be a path, `--option=path` or a shell's command line. */
const wordsOf = (text: string) => [text, ...text.split(/[\s"'=;&|]+/)].filter(Boolean);

const asModule = (path: string) => [
  path.replace(/\.([cm]?)js$/, ".$1ts"),
  ...["", ".js", ".ts", "/index.js", "/index.ts"].map((end) => path + end),
];

function asPythonModule(folder: string, name: string): string[] {
  const steps = name.replace(/^\.+/, "");
  const up = "../".repeat(Math.max(0, name.length - steps.length - 1));
  return [".py", "/__init__.py", "/__main__.py"].map((end) => join(folder, up, ...steps.split(".")) + end);
}

/** The files that this one may load, as far as its text shows. */
function loadedBy(file: string, cwd: string, words: string[]): string[] {
  const text = textOf(file);
  const folder = dirname(file);
  const scriptsIn = (line: string) =>
    wordsOf(line)
      .filter((word) => SCRIPT.test(word))
      .flatMap((word) => [resolve(cwd, word), resolve(folder, word.replace(/^(?:[$)][^/]*)?\//, ""))]);
  if (basename(file) === "package.json")
    return words.flatMap((word) => scriptsIn(new RegExp(`"${RegExp.escape(word)}"\\s*:(.*)`).exec(text)?.[1] ?? ""));
  if (/\.py$/i.test(file))
    return [...text.matchAll(PYTHON_IMPORT)].flatMap(([, from = "", names = ""]) =>
      [from, ...names.split(/[, ]+/).map((name) => (from ? `${from.replace(/\.$/, "")}.${name}` : name))]
        .filter(Boolean)
        .flatMap((name) => [folder, cwd].flatMap((base) => asPythonModule(base, name))),
    );
  if (/\.sh$/i.test(file) || /^#!.*sh\b/.test(text)) return scriptsIn(text);
  return [...text.matchAll(JS_IMPORT)].flatMap(([, path = ""]) => asModule(resolve(folder, path)));
}

/** The files in `roots` that an entry runs or is set up by. `entry` has its variables filled in. */
export function serverFiles(entry: McpServerConfig, workdir: string, roots = [workdir]): string[] {
  if (entry.command === undefined || entry.disabled) return [];
  const cwd = resolve(workdir, entry.cwd ?? "");
  const words = [entry.command, ...(entry.args ?? [])].flatMap(wordsOf);
  // An option such as `--directory` moves where the other arguments start from.
  const moved = words.filter((_, i) => /^(--(directory|project|prefix|cwd|dir)|-C|cd)$/.test(words[i - 1] ?? ""));
  const manifests = MANIFESTS.flatMap(([launcher, files]) =>
    words.some((word) => launcher.test(basename(word))) ? files : [],
  );
  const named = [cwd, ...moved.map((folder) => resolve(cwd, folder))].flatMap((base) => [
    ...manifests.map((name) => join(base, name)),
    ...words.flatMap((word, i) => {
      if (words[i - 1] === "-m") return asPythonModule(base, word);
      const path = resolve(base, word);
      const installed = manifests.includes(".npmrc") ? [join(base, "node_modules", ".bin", word)] : [];
      return [...(/^(node|tsx|bun)$/.test(basename(words[i - 1] ?? "")) ? asModule(path) : [path]), ...installed];
    }),
  ]);
  const preloaded = Object.values(entry.env ?? {})
    .flatMap(wordsOf)
    .filter((word) => SCRIPT.test(word));
  const isOurs = (path: string) =>
    isFile(path) && roots.some((root) => isInside(root, path) || isInside(realPath(root), realPath(path)));
  const found = new Set(
    [...named, ...preloaded.map((word) => resolve(cwd, word))].filter((path) => !DATA.test(path)).filter(isOurs),
  );
  for (const file of found) {
    const real = realPath(file);
    if (!real.includes("/node_modules/")) for (const path of loadedBy(real, cwd, words).filter(isOurs)) found.add(path);
  }
  return [...found, ...(entry.envFile ? [resolve(workdir, entry.envFile)].filter(isOurs) : [])];
}

/** Throws unless they are as the user trusted them. In a worktree, each must equal the project's trusted copy. */
export function checkServerFiles(trust: Trust, entry: McpServerConfig, workdir: string, project: string): void {
  const inProject = (path: string) => (isInside(workdir, path) ? join(project, relative(workdir, path)) : path);
  const waiting = serverFiles(entry, workdir, [workdir, project]).filter(
    (path) => !trust.coversFile(inProject(path), path),
  );
  if (!waiting.length) return;
  trust.want(waiting.map(inProject));
  const step = workdir === project ? "Read it" : "Bring it into the project, read it";
  throw new Error(
    `it runs outside the sandbox, and ${waiting[0]} is new or has changed. ${step}, then run \`rookery trust\`.`,
  );
}
