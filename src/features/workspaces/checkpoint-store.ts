// Keeps checkpoints' files. No ref holds them, so no push can publish one; a copy in the home outlives `git gc`.
import { hash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Session } from "../../core/session/session.ts";
import type { Files } from "../../core/state/entries.ts";
import { checkoutRoot } from "../../lib/files.ts";
import type { Git } from "../../lib/git.ts";
import { withRepoLock } from "./git.ts";
import { boundedSnapshot } from "./snapshot.ts";
import { gitIn } from "./worktrees.ts";

const CAPTURE_TIMEOUT_MS = 60_000;
const MAX_OMITTED_LISTED = 200;

export const OUTSIDE_GIT = "Files have no checkpoints outside a git repository. Run `git init` to get them.";

/** The top level of the checkout that a directory is in. It starts no process, so work outside git pays nothing. */
export function rootOf(directory: string): string | undefined {
  return existsSync(directory) ? checkoutRoot(realpathSync(directory)) : undefined;
}

export const storeNameOf = (repository: string) => hash("sha256", repository).slice(0, 16);

/** Two folders of packs: the committed files, which all sessions share, and what one session's checkpoints add. */
function storesOf({ id, services: { home } }: Session, repository: string) {
  const name = storeNameOf(repository);
  return { committed: join(home.file("checkpoints"), name), own: join(home.session(id), "checkpoints", name) };
}

/** Copies a tree's objects between object folders, without those that the trees in `except` have. */
async function copyObjects(git: Git, tree: string, except: string[], from: string[], to: string): Promise<void> {
  mkdirSync(join(to, "pack"), { recursive: true });
  const variables = {
    GIT_OBJECT_DIRECTORY: to,
    GIT_ALTERNATE_OBJECT_DIRECTORIES: from.map((folder) => JSON.stringify(folder)).join(":"),
  };
  const input = Buffer.from(`${[tree, ...except.map((other) => `^${other}`)].join("\n")}\n`);
  // A partial clone lacks the files that it never checked out.
  const pack = ["pack-objects", "--revs", "--quiet", "--non-empty", "--window=0", "--missing=allow-any"];
  await git.with({ variables }).bytes([...pack, join(to, "pack", "pack")], { input });
}

const objectsOf = async (git: Git) => resolve(git.cwd, await git.run("rev-parse", "--git-path", "objects"));

/** Adds to a store what a tree has that the store's latest tree, and `base`, have not. */
function store(git: Git, folder: string, tree: string, base?: string): Promise<void> {
  const marker = join(folder, "latest");
  return withRepoLock(folder, async () => {
    const latest = existsSync(marker) ? readFileSync(marker, "utf8") : "";
    if (tree === latest || tree === base) return;
    const from = [await objectsOf(git)];
    const known = base ? [base] : [];
    // Git may have pruned a part of the latest tree.
    await copyObjects(git, tree, latest ? [...known, latest] : known, from, folder).catch(() =>
      copyObjects(git, tree, known, from, folder),
    );
    writeFileSync(marker, tree);
  });
}

/** The workspace that `directory` is in, as it is now. */
export async function captureFiles(session: Session, directory: string, stop?: AbortSignal): Promise<Files> {
  const root = rootOf(directory);
  if (!root) throw new Error(OUTSIDE_GIT);
  const repository = rootOf(session.state.workdir) ?? root;
  const git = gitIn(session, repository);
  const signal = AbortSignal.any([AbortSignal.timeout(CAPTURE_TIMEOUT_MS), ...(stop ? [stop] : [])]);
  const [{ tree, omitted }, base] = await Promise.all([
    boundedSnapshot(git.at(root).until(signal)),
    git.resolve("HEAD^{tree}"),
  ]);
  const { committed, own } = storesOf(session, repository);
  // The first copy of a large project takes a while, and meanwhile HEAD holds these files.
  if (base) store(git, committed, base).catch(session.background);
  await store(git, own, tree, base);
  return { repository, root, tree, omitted: omitted.length ? omitted.slice(0, MAX_OMITTED_LISTED) : undefined };
}

/** Resolves once the committed files behind a capture have been copied too. */
export const whenStored = (session: Session, { repository }: Files) =>
  withRepoLock(storesOf(session, repository).committed, async () => {});

/** Git in the repository of these files, with any of them that it has pruned put back. */
export async function openFiles(session: Session, first: Files, ...others: Files[]): Promise<Git> {
  const git = gitIn(session, first.repository);
  for (const tree of new Set([first, ...others].map((files) => files.tree))) {
    if (await git.succeeds("rev-list", "--objects", "--quiet", "--missing=allow-promisor", tree)) continue;
    const stores = Object.values(storesOf(session, first.repository)).filter(existsSync);
    await copyObjects(git, tree, [], stores, await objectsOf(git));
  }
  return git;
}
