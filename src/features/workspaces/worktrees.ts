// A worktree's life: made before a task's turn, committed when the task ends, removed once unchanged or merged.

import { setMaxListeners } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../../protocol/errors.ts";
import { writeRecord } from "../../../records/record-files.ts";
import { redact, withoutSecrets } from "../../config/environment.ts";
import type { Agent } from "../../core/session/backend.ts";
import type { Session } from "../../core/session/session.ts";
import type { Worktree } from "../../core/state/entries.ts";
import { lineage, type Run, type Task, type Work } from "../../core/state/state.ts";
import { conversationOf } from "../../core/turn/instance-context.ts";
import { Git } from "../../lib/git.ts";
import { isCompetition } from "../../runs/drivers/script/attempts.ts";
import { type ChangeSet, changeSet, diffOf, summaryOf } from "./changes.ts";
import { createCheckout, isCheckedOut } from "./checkout.ts";
import { isAlwaysCopied } from "./furnish.ts";
import { checkSettled, listed, withRepoLock } from "./git.ts";
import { takeInDependencies } from "./graph.ts";
import { copiesOf, freePort, setUp, startCopying, unlessCancelled } from "./ready.ts";
import { checkRemovable, isOwn, isShelved, removeWorktree } from "./removal.ts";
import { isFurnished } from "./replaceable.ts";
import { snapshotCommit } from "./snapshot.ts";
import { startingPoint } from "./starting-point.ts";
import { isHeld } from "./unsaved.ts";

const DIFF_FILE = "changes.diff";

/** Of two tasks that end together, neither may count on the other to commit. */
const leaving = new WeakSet<Task>();

/** Ends a session's git commands when it closes. */
class Closing {
  readonly signal: AbortSignal;

  constructor(session: Session) {
    const controller = new AbortController();
    if (session.closed) controller.abort(session.closed);
    session.onClose(() => controller.abort(session.closed));
    this.signal = controller.signal;
    setMaxListeners(0, this.signal);
  }
}

export const closingOf = (session: Session) => session.service(Closing).signal;

export function gitIn(session: Session, directory: string): Git {
  const env = withoutSecrets(session.env, session.setup.config);
  return new Git(directory, { processes: session.services.processes, env, signal: closingOf(session) });
}

const asksForWorktree = ({ facts: { options }, instance }: Task) =>
  Boolean(options?.isolation ?? options?.from ?? instance?.forkOrigin);

/** What an isolated task starts stays in its worktree, unless it goes to a conversation that lives elsewhere. */
function inherited(task: Task): Worktree | undefined {
  if (asksForWorktree(task) || task.instance?.turns.length) return undefined;
  return lineage(task.parent).find((work): work is Task => work.is === "task")?.worktree;
}

const existing = (task: Task) => task.worktree ?? task.instance?.worktree ?? inherited(task);

export function isIsolated(task: Task): boolean {
  return asksForWorktree(task) || Boolean(task.facts.options?.continues ?? existing(task));
}

export function usersOf(session: Session, tree: Worktree): Task[] {
  return [...session.state.open].filter((work): work is Task => work.is === "task" && work.worktree === tree);
}

async function plan(session: Session, task: Task): Promise<Worktree> {
  const git = gitIn(session, session.state.workdir);
  const found = await git.exec(["rev-parse", "--show-toplevel"]);
  if (found.code)
    throw new Error(
      `${found.stderr}\nA worktree needs a git repository. Run \`git init\` there and commit, or ask for no worktree.`,
    );
  const repository = found.stdout.toString().replace(/\n$/, "");
  const path = join(session.services.home.file("worktrees"), task.id);
  const workdir = join(path, (await git.run("rev-parse", "--show-prefix")).replace(/\/$/, ""));
  const branch = `rookery/${task.id}`;
  return { id: task.id, repository, path, workdir, branch, base: "", head: "", state: "unchanged", files: [] };
}

/** Each worktree of a session, with the latest task that used it. */
export function worktreesOf({ state }: Session): Map<Worktree, Task> {
  const latest = new Map<Worktree, Task>();
  for (const work of state.work.values()) if (work.is === "task" && work.worktree) latest.set(work.worktree, work);
  return latest;
}

/** Points the task's branch at a commit. Commits that this would leave behind get a branch of their own. */
async function moveBranch(session: Session, git: Git, tree: Worktree, commit: string): Promise<void> {
  const { branch } = tree;
  const tip = await git.resolve(`refs/heads/${branch}`);
  if (tip === commit) return;
  if (tip && !isShelved(tree, tip) && !(await git.contains(commit, tip)) && !(await isHeld(git, tip, branch))) {
    const earlier = `${branch}-${tip.slice(0, 7)}`;
    await git.run("update-ref", `refs/heads/${earlier}`, tip);
    session.append({ type: "notice", text: `The earlier commits of ${branch} are kept on the branch ${earlier}.` });
  }
  await git.run("update-ref", `refs/heads/${branch}`, commit, tip ?? "");
}

/** Checks out a worktree's branch, while the ignored files that it needs are copied. */
function checkOut(session: Session, task: Task, { path, branch }: Worktree, git: Git): Promise<void> {
  const checkedOut = createCheckout(git, path, branch);
  startCopying(session, task, git, path, checkedOut);
  return checkedOut;
}

/** Starts a worktree afresh. One that is still there is used again, with the files that it was kept for. */
async function start(session: Session, task: Task, earlier: Worktree, git: Git): Promise<Worktree> {
  const fork = task.facts.options?.from === undefined ? task.instance?.forkOrigin : undefined;
  const from = fork ? (fork.base ?? fork.files.tree) : task.facts.options?.from;
  // After a merge, its work is in the user's checkout and no longer at `from`.
  const { base: commit, omitted } = await startingPoint(
    git,
    earlier.state === "merged" && from === earlier.from ? undefined : from,
  );
  const tree = { ...earlier, from, port: await freePort(), base: commit };
  const isKept = isCheckedOut(tree.path);
  if (isKept) await git.at(tree.path).run("checkout", "--quiet", "--no-overwrite-ignore", "--detach", commit);
  await moveBranch(session, git, tree, commit);
  if (isKept) await git.at(tree.path).run("symbolic-ref", "HEAD", `refs/heads/${tree.branch}`);
  else await checkOut(session, task, tree, git);
  const lacking = omitted.filter((path) => !isAlwaysCopied(path));
  if (lacking.length) {
    const text = `The worktree of ${task.id} lacks these untracked paths, which are over 20 MB, repositories, or links that lead out of it: ${listed(lacking)}`;
    session.append({ type: "notice", text });
  }
  const base = isKept ? commit : await setUp(session, git.at(tree.path), tree);
  if (fork?.base) await git.at(tree.path).run("read-tree", "--reset", "-u", fork.files.tree);
  return {
    ...tree,
    base,
    head: base,
    state: "open",
    files: [],
    stat: "",
    snapshot: "",
    problem: "",
    startedBy: task.id,
    origin: "",
    takes: [],
  };
}

async function prepare(session: Session, task: Task, tree: Worktree, git: Git): Promise<void> {
  if (!isOwn(session.services.home, tree)) throw new Error(`${tree.path} belongs to another home.`);
  const isLost = tree.state === "open" && !isCheckedOut(tree.path);
  const canRestore = isLost && (await git.resolve(`refs/heads/${tree.branch}`));
  const from = task.facts.options?.from;
  if (tree.state === "open" && !task.worktree && from !== undefined && from !== tree.from) {
    const text = `${task.id} goes on in ${tree.path}, which has changes that are not merged. It does not start from ${from}.`;
    session.append({ type: "notice", text });
  }
  if (canRestore) await checkOut(session, task, tree, git);
  const started = tree.state !== "open" || (isLost && !canRestore) ? await start(session, task, tree, git) : tree;
  const ready = await takeInDependencies(session, task, started, git);
  mkdirSync(tree.workdir, { recursive: true });
  // A crash or a cancel may have cut the copying short.
  if (!copiesOf(tree) && !(await isFurnished(git.at(tree.path)))) startCopying(session, task, git, tree.path);
  if (ready !== task.worktree) session.append({ type: "worktree", task: task.id, tree: ready });
}

/**
 * Makes sure that an isolated task's worktree is there and whole, unless the task is cancelled meanwhile.
 * It throws rather than fall back to the shared tree.
 */
export async function enterWorktree(session: Session, task: Task, agent: Agent): Promise<void> {
  try {
    const tree =
      existing(task) ??
      session.state.task(task.facts.options?.continues ?? "")?.worktree ??
      (await plan(session, task));
    const git = gitIn(session, tree.repository);
    const isNew = !tree.base && !isCheckedOut(tree.path);
    await unlessCancelled(session, task, (signal) =>
      withRepoLock(tree.path, () =>
        prepare(session, task, tree, git.until(signal)).catch(async (error) => {
          await copiesOf(tree);
          if (isNew && !session.closed) await removeWorktree(git, tree);
          throw error;
        }),
      ),
    );
    // Only a builtin agent says when it first needs the files.
    if (agent.kind !== "builtin") await copiesOf(tree);
  } catch (error) {
    if (!task.cancelling) throw new Error(`No worktree could be made of ${session.state.workdir}: ${messageOf(error)}`);
  }
}

/** An open worktree's change as it stands now, with what is not committed there. */
export async function currentChange(session: Session, task: Task, tree: Worktree): Promise<ChangeSet> {
  const git = gitIn(session, tree.repository);
  const head = isCheckedOut(tree.path)
    ? await snapshotCommit(git.at(tree.path), task.facts.label || task.id)
    : ((await git.resolve(`refs/heads/${tree.branch}`)) ?? tree.head);
  return changeSet(git, tree.base, head);
}

/** Puts a snapshot on the task's branch, and the worktree back on that branch, wherever its agent left HEAD. */
export async function commitToBranch(session: Session, tree: Worktree, commit: string): Promise<void> {
  const git = gitIn(session, tree.path);
  await checkSettled(git);
  await git.run("read-tree", "--reset", commit);
  await moveBranch(session, git, tree, commit);
  await git.run("symbolic-ref", "HEAD", `refs/heads/${tree.branch}`);
}

export async function recordClosed(session: Session, task: Task, tree: Worktree): Promise<void> {
  session.append({ type: "worktree", task: task.id, tree });
  // Their processes may stand in a directory that is gone.
  for (const { key, worktree } of session.state.instances.values())
    if (worktree?.id === tree.id) await session.services.release(conversationOf(session, key));
}

export const keptText = (tree: Worktree, error: unknown) => `The worktree ${tree.path} is kept. ${messageOf(error)}`;

/** Puts a worktree's files on its branch, and their summary and diff in the journal and the task's record. */
export async function recordChange(session: Session, task: Task, worktree: Worktree) {
  const git = gitIn(session, worktree.repository);
  const change = await currentChange(session, task, worktree);
  const tree = { ...worktree, ...(await summaryOf(git, change)), problem: "" };
  session.append({ type: "worktree", task: task.id, tree });
  if (change.from !== change.to) {
    const diff = await diffOf(git, change);
    session.secrets.addDiff(diff);
    writeRecord(session.recordDir(task.id), { [DIFF_FILE]: redact(diff, session.secrets.values) });
  }
  if (isCheckedOut(tree.path)) await commitToBranch(session, tree, change.head);
  return { git, tree, change };
}

async function commitAndCleanUp(session: Session, task: Task, worktree: Worktree): Promise<void> {
  const { git, tree, change } = await recordChange(session, task, worktree);
  if (change.from !== change.to) return;
  await checkRemovable(git, tree, change.head);
  await removeWorktree(git, tree);
  await recordClosed(session, task, { ...tree, base: change.from, state: "unchanged" });
}

/** Commits an ending task's work, unless the task above it still works there. */
export async function leaveWorktree(session: Session, task: Task): Promise<void> {
  const { worktree } = task;
  if (!worktree) return;
  leaving.add(task);
  await withRepoLock(worktree.path, async () => {
    const isShared = usersOf(session, worktree).some((other) => other !== task && !leaving.has(other));
    if (worktree.state !== "open" || isShared || !isOwn(session.services.home, worktree)) return;
    try {
      await copiesOf(worktree);
      await commitAndCleanUp(session, task, worktree);
    } catch (error) {
      const problem = keptText(worktree, error);
      session.append({ type: "worktree", task: task.id, tree: { ...worktree, problem } });
      session.append({ type: "notice", text: problem });
    }
  });
}

export function diffFileOf(session: Session, task: Task): string | undefined {
  const file = join(session.recordDir(task.id), DIFF_FILE);
  return existsSync(file) ? file : undefined;
}

/** The outermost run whose result holds this task's change. */
export function resultOf(task: Task): Run | undefined {
  let work: Work = task;
  while (task.status === "completed" && work.parent?.is === "run" && !isCompetition(work.parent)) {
    // It was undone, so its change is its own again.
    if (work.facts.node && work.parent.nodes.get(work.facts.node)?.work !== work) break;
    work = work.parent;
  }
  return work.is === "run" ? work : undefined;
}

/** For whoever is told a task's outcome in words. */
export function worktreeLine(session: Session, task: Task): string {
  const { id, worktree: tree } = task;
  if (tree?.state !== "open") return "";
  const diff = diffFileOf(session, task);
  const run = resultOf(task);
  // A script's workers may be rivals, unless one built on another.
  const isPart = run && (run.facts.driver !== "script" || tree.origin);
  const how = `\`rookery merge ${isPart ? run.id : id}\` brings them back${isPart ? ", with the rest of the run's" : ""}.`;
  const changes = `The changes of ${id} (${tree.stat}) are on the branch ${tree.branch}, not in the working directory. ${how}${diff ? `\nDiff: ${diff}` : ""}`;
  return [tree.stat && changes, tree.problem].filter(Boolean).join("\n");
}
