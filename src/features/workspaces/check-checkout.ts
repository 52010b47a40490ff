// The temporary checkout in which a landing's hooks and check run.
import { rm } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import type { Session } from "../../core/session/session.ts";
import type { Worktree } from "../../core/state/entries.ts";
import { type Git, readable } from "../../lib/git.ts";
import { createCheckout, deleteCheckout, isCheckedOut } from "./checkout.ts";
import { furnish } from "./furnish.ts";
import { freePort, setUp } from "./ready.ts";
import { gitIn } from "./worktrees.ts";

const MANIFESTS = ["package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"];

/** A commit that is yet to be made. */
export interface Draft {
  tree: string;
  parent: string;
  message: string;
}

export interface CheckCheckout {
  git: Git;
  /** The session's directory, as it lies in the checkout. */
  workdir: string;
  port: number;
}

export const checkPathOf = (session: Session, { id }: Worktree) =>
  join(session.services.home.file("worktrees"), `${id}.check`);

/** If the change has other dependencies than the user's, the task's worktree is where they were installed. */
async function takeDependencies(session: Session, git: Git, worktree: Worktree, { parent, tree }: Draft) {
  const paths = (await git.changes(parent, tree)).map(({ path }) => readable(path));
  const folders = paths.filter((path) => MANIFESTS.includes(basename(path))).map((path) => dirname(path));
  if (!folders.length || !isCheckedOut(worktree.path)) return;
  for (const folder of new Set([".", ...folders])) {
    const modules = join(folder, "node_modules");
    if (await git.succeeds("check-ignore", "--quiet", `./${modules}`))
      await rm(join(git.cwd, modules), { recursive: true, force: true });
  }
  await furnish(session, git.at(worktree.path), git.cwd);
}

/** Runs `use` in a checkout of the draft that is as ready to test as a worktree. */
export async function inCheckout<T>(
  session: Session,
  worktree: Worktree,
  draft: Draft,
  signal: AbortSignal,
  use: (checkout: CheckCheckout) => Promise<T>,
): Promise<T> {
  const repository = gitIn(session, worktree.repository).until(signal);
  const path = checkPathOf(session, worktree);
  const git = repository.at(path);
  const workdir = join(path, relative(worktree.path, worktree.workdir));
  const [commit, port] = await Promise.all([repository.commit(draft.tree, [draft.parent], draft.message), freePort()]);
  // The set-up command runs outside the sandbox, and so before the agent's code is there.
  const base = session.setup.config.worktreeSetup ? draft.parent : commit;
  try {
    await createCheckout(repository, path, base);
    await furnish(session, repository, path);
    if (base !== commit) {
      await setUp(session, git, { ...worktree, path, workdir, base, port });
      await git.run("reset", "--quiet", base);
      await git.run("reset", "--quiet", "--hard", commit);
    }
    await takeDependencies(session, git, worktree, draft);
    return await use({ git, workdir, port });
  } finally {
    await deleteCheckout(gitIn(session, worktree.repository), path);
  }
}
