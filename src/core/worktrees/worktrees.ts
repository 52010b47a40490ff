// A worktree's life: made before a task's turn, committed when the task ends, removed once unchanged or merged.
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../../protocol/errors.ts";
import { writeRecord } from "../../../records/record-files.ts";
import type { Worktree } from "../entries.ts";
import { withoutSecrets } from "../environment.ts";
import { conversationOf } from "../seat.ts";
import type { Session } from "../session.ts";
import { lineage, type Task } from "../state.ts";
import { Git, inTurn } from "./git.ts";

const DIFF_FILE = "changes.diff";
const MOST_FILES_KEPT = 200;

/** Of two tasks that end together, neither may count on the other to commit. */
const leaving = new WeakSet<Task>();

export function gitIn(session: Session, directory: string): Git {
  return new Git(directory, withoutSecrets(session.env, session.setup.config));
}

/** What an isolated task starts stays in its worktree, unless it goes to a conversation that lives elsewhere. */
function inherited(task: Task): Worktree | undefined {
  if (task.facts.options?.isolation || task.instance?.turns.length) return undefined;
  return lineage(task.parent).find((work): work is Task => work.is === "task")?.worktree;
}

const existing = (task: Task) => task.worktree ?? task.instance?.worktree ?? inherited(task);

export function isIsolated(task: Task): boolean {
  return Boolean(task.facts.options?.isolation ?? existing(task));
}

export function usersOf(session: Session, tree: Worktree): Task[] {
  return [...session.state.open].filter((work): work is Task => work.is === "task" && work.worktree === tree);
}

async function plan(session: Session, task: Task): Promise<Worktree> {
  const git = gitIn(session, session.state.workdir);
  const repository = await git.run("rev-parse", "--show-toplevel");
  const path = join(session.services.home.file("worktrees"), task.id);
  const workdir = join(path, (await git.run("rev-parse", "--show-prefix")).replace(/\/$/, ""));
  const branch = `rookery/${task.id}`;
  return { id: task.id, repository, path, workdir, branch, base: "", head: "", state: "unchanged", files: [] };
}

async function checkOut(session: Session, task: Task, tree: Worktree): Promise<Worktree> {
  const git = gitIn(session, tree.repository);
  if (!(await git.succeeds("rev-parse", "--verify", "HEAD"))) throw new Error("the repository has no commit yet.");
  // The branch is there if a crash came before the entry, or if someone deleted the directory.
  const hasBranch = await git.succeeds("rev-parse", "--verify", `refs/heads/${tree.branch}`);
  if (!existsSync(join(tree.path, ".git")))
    await git.run(
      "worktree",
      "add",
      "--force",
      ...(hasBranch ? [tree.path, tree.branch] : ["-b", tree.branch, tree.path]),
    );
  mkdirSync(tree.workdir, { recursive: true });
  if (tree.state === "open" && hasBranch) return tree;
  if (await git.run("--no-optional-locks", "status", "--porcelain")) {
    const text = `${task.id} works on ${tree.branch}, which starts from HEAD. The uncommitted changes in ${tree.repository} are not in it.`;
    session.append({ type: "notice", text });
  }
  const base = await git.run("merge-base", "HEAD", tree.branch);
  return { ...tree, base, head: base, state: "open", files: [] };
}

/** Makes sure that an isolated task's worktree is there. It throws rather than fall back to the shared tree. */
export async function enterWorktree(session: Session, task: Task): Promise<void> {
  try {
    const tree = existing(task) ?? (await plan(session, task));
    await inTurn(tree.repository, async () => {
      const ready = tree.state === "open" && existsSync(tree.workdir) ? tree : await checkOut(session, task, tree);
      if (ready !== task.worktree) session.append({ type: "worktree", task: task.id, tree: ready });
    });
  } catch (error) {
    throw new Error(`No worktree could be made of ${session.state.workdir}: ${messageOf(error)}`);
  }
}

export function diffOf(session: Session, { repository, base, head }: Worktree): Promise<string> {
  return gitIn(session, repository).raw(
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    base,
    head,
  );
}

/** Commits all that is in the worktree, and returns it as it then stands. */
export async function commitAll(session: Session, tree: Worktree, message: string): Promise<Worktree> {
  const git = gitIn(session, tree.path);
  // Without its link, git would look further up, and might find another repository.
  if (!existsSync(join(tree.path, ".git"))) throw new Error("it is no longer a git worktree.");
  if (await git.run("status", "--porcelain", "--untracked-files=all")) {
    await git.run("add", "--all");
    await git.authored("commit", "--quiet", "--allow-empty", "--message", message);
  }
  const head = await git.run("rev-parse", "HEAD");
  const files = await git.names("diff", "--name-only", "-z", tree.base, head);
  const stat = (await git.run("diff", "--shortstat", tree.base, head)).trim();
  return { ...tree, head, files: files.slice(0, MOST_FILES_KEPT), stat };
}

/** Git refuses both steps if there is anything in the worktree, or on its branch, that `tree.head` lacks. */
export async function remove(session: Session, tree: Worktree): Promise<void> {
  const git = gitIn(session, tree.repository);
  if (existsSync(tree.path)) await git.run("worktree", "remove", tree.path);
  await git.succeeds("update-ref", "-d", `refs/heads/${tree.branch}`, tree.head);
}

export async function recordRemoval(session: Session, task: Task, tree: Worktree): Promise<void> {
  session.append({ type: "worktree", task: task.id, tree });
  // Their processes stand in a directory that is gone.
  for (const { key, worktree } of session.state.instances.values())
    if (worktree?.id === tree.id) await session.services.release(conversationOf(session, key));
}

export function reportKept(session: Session, tree: Worktree, error: unknown): void {
  session.append({ type: "notice", text: `The worktree ${tree.path} is kept as it is: ${messageOf(error)}` });
}

/** Commits an ending task's work, unless the task above it still works there. */
export async function leaveWorktree(session: Session, task: Task): Promise<void> {
  const { worktree } = task;
  if (!worktree) return;
  leaving.add(task);
  await inTurn(worktree.repository, async () => {
    if (worktree.state !== "open" || usersOf(session, worktree).some((other) => other !== task && !leaving.has(other)))
      return;
    try {
      const tree = await commitAll(session, worktree, task.facts.label || task.id);
      session.append({ type: "worktree", task: task.id, tree });
      if (tree.head !== tree.base)
        return writeRecord(session.recordDir(task.id), { [DIFF_FILE]: await diffOf(session, tree) });
      // Files that git ignores can be work too.
      if (await gitIn(session, tree.path).run("status", "--porcelain", "--ignored")) return;
      await remove(session, tree);
      await recordRemoval(session, task, { ...tree, state: "unchanged" });
    } catch (error) {
      reportKept(session, worktree, error);
    }
  });
}

export function diffFileOf(session: Session, task: Task): string | undefined {
  const file = join(session.recordDir(task.id), DIFF_FILE);
  return existsSync(file) ? file : undefined;
}

/** For whoever is told a task's outcome in words. */
export function worktreeLine(session: Session, task: Task): string {
  const { id, worktree: tree } = task;
  if (tree?.state !== "open" || tree.head === tree.base) return "";
  const diff = diffFileOf(session, task);
  return `The changes of ${id} (${tree.stat}) are on the branch ${tree.branch}, not in the working directory. \`rookery merge ${id}\` brings them back.${diff ? `\nDiff: ${diff}` : ""}`;
}
