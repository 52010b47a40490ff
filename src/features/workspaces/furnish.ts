// Gives a checkout the ignored files that it needs to run the project's tests.
import { existsSync, mkdirSync, realpathSync, renameSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { withoutSecrets } from "../../config/environment.ts";
import type { Session } from "../../core/session/session.ts";
import { isInside } from "../../lib/files.ts";
import { type Git, readable, recordsOf } from "../../lib/git.ts";
import { stagingOf } from "./checkout.ts";
import { confineLinks, copyTree, type Pair } from "./copy.ts";
import { isEnvFile, noteEnvCopies } from "./env-files.ts";
import { noteReplaceable } from "./replaceable.ts";
import { statOf } from "./snapshot.ts";

const INCLUDE_FILE = ".worktreeinclude";

/** Paths are relative, and a folder's ends in a slash. */
export const isAlwaysCopied = (path: string) =>
  basename(path) === "node_modules" || (basename(path).startsWith(".env") && !path.endsWith("/"));

const ancestorsOf = (path: string): string[] =>
  dirname(path) === "." ? [] : [dirname(path), ...ancestorsOf(dirname(path))];

async function ignoredOf(git: Git, paths: readonly string[]): Promise<Set<string>> {
  if (!paths.length) return new Set();
  // The prefix keeps a name that starts with a colon from being read as a pattern.
  const input = Buffer.from(paths.map((path) => `./${path}\0`).join(""));
  const found = await git.bytes(["check-ignore", "--no-index", "-z", "--stdin"], { input, codes: [0, 1] });
  return new Set(recordsOf(found).map((path) => readable(path).slice(2)));
}

/** What git neither tracks nor ignores (`??`), and what it ignores (`!!`), without looking into ignored folders. */
export async function strangersIn(git: Git): Promise<{ path: string; ignored: boolean }[]> {
  const status = ["status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames", "--ignore-submodules"];
  return (await git.records("--no-optional-locks", ...status))
    .filter((entry) => /^[!?]/.test(entry))
    .map((entry) => ({ path: readable(entry.slice(3)), ignored: entry.startsWith("!") }));
}

async function wantedFrom(git: Git): Promise<string[]> {
  const list = ["ls-files", "-z", "--others", "--ignored", "--directory", `--exclude-from=${INCLUDE_FILE}`];
  const [strangers, listed] = await Promise.all([
    strangersIn(git),
    existsSync(join(git.cwd, INCLUDE_FILE))
      ? git.records(...list).then((paths) => ignoredOf(git, paths.map(readable)))
      : [],
  ]);
  // A link named node_modules is not ignored by a pattern for folders, though its copy will be.
  const standard = strangers.filter(({ path, ignored }) => isAlwaysCopied(path) && (ignored || !path.endsWith("/")));
  const wanted = new Set([...standard.map(({ path }) => path), ...listed]);
  return [...wanted].filter((path) => !ancestorsOf(path).some((folder) => wanted.has(`${folder}/`)));
}

/** Whether a path is free, with nothing but real folders above it. */
function hasRoom(root: string, path: string): boolean {
  const at = (name: string) => statOf(Buffer.from(join(root, name)));
  return ancestorsOf(path).every((folder) => at(folder)?.isDirectory() ?? true) && !at(path);
}

/**
 * Copies `.env*`, `node_modules` and what `.worktreeinclude` lists from the user's checkout into the one at `path`,
 * where that ignores them too, or they are `.env` files. The copying starts at once, and each copy appears whole once `checkedOut` resolves.
 */
export async function furnish(
  session: Session,
  repository: Git,
  path: string,
  checkedOut?: Promise<unknown>,
): Promise<void> {
  const env = withoutSecrets(session.env, session.setup.config);
  const copier = { processes: session.services.processes, env, signal: repository.signal };
  const staging = stagingOf(path);
  const removeStaging = () => rm(staging, { recursive: true, force: true });
  await removeStaging();
  const source = realpathSync(repository.cwd);
  const items = (await wantedFrom(repository))
    .map((name) => ({ name: name.replace(/\/$/, ""), isStandard: isAlwaysCopied(name) }))
    // A link in place of `.env` or `node_modules` stands for what it leads to.
    .filter(({ name, isStandard }) => !isStandard || existsSync(join(source, name)))
    .map(({ name, isStandard }, i) => {
      const original = isStandard ? realpathSync(join(source, name)) : join(source, name);
      return { name, original, staged: join(staging, String(i)) };
    })
    .filter(({ original }) => !isInside(original, path));
  try {
    for (const { original, staged } of items) await copyTree(copier, [original, staged]);
    await checkedOut;
    const git = repository.at(path);
    const withKind = ({ name, staged }: (typeof items)[number]) =>
      statOf(Buffer.from(staged))?.isDirectory() ? `${name}/` : name;
    const fitting = items.filter(({ name }) => hasRoom(path, name));
    const ignored = await ignoredOf(git, fitting.map(withKind));
    const envFiles = fitting.map(withKind).filter((name) => isEnvFile(name) && !ignored.has(name));
    await noteEnvCopies(git, envFiles);
    const placed = fitting.filter((item) => ignored.has(withKind(item)) || envFiles.includes(item.name));
    const mirrors = placed.map(({ name, original }): Pair => [original, join(path, name)]);
    mirrors.unshift([source, path]);
    for (const { name, original, staged } of placed) {
      await confineLinks(copier, [original, staged], join(path, name), mirrors);
      if (!statOf(Buffer.from(staged))) continue;
      mkdirSync(dirname(join(path, name)), { recursive: true });
      renameSync(staged, join(path, name));
    }
    await noteReplaceable(
      git,
      placed.map(({ name }) => name),
    );
  } finally {
    await removeStaging();
  }
}
