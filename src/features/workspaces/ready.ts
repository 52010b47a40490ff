// Makes a task's worktree ready to test: its copies, its set-up command and its port.
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { messageOf } from "../../../protocol/errors.ts";
import { redact, withoutSecrets } from "../../config/environment.ts";
import type { Session } from "../../core/session/session.ts";
import type { Worktree } from "../../core/state/entries.ts";
import type { Task } from "../../core/state/state.ts";
import type { Git } from "../../lib/git.ts";
import { awaitCommand, SHELL } from "../../lib/run-command.ts";
import { whileIncomplete } from "./checkout.ts";
import { furnish, strangersIn } from "./furnish.ts";
import { noteReplaceable } from "./replaceable.ts";
import { snapshot } from "./snapshot.ts";
import { commitUncommitted } from "./starting-point.ts";

const SETUP_SECONDS = 1800;
const MAX_SETUP_OUTPUT = 4000;
const MAX_PORTS_REMEMBERED = 1000;

/** Ports that were given out lately. The system calls them free until their tasks listen. */
const givenPorts: number[] = [];
/** By worktree, the copying that is under way. It never rejects. */
const copying = new Map<string, Promise<void>>();

export async function freePort(): Promise<number> {
  for (;;) {
    await using server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const { port } = server.address() as AddressInfo;
    if (givenPorts.includes(port)) continue;
    if (givenPorts.push(port) > MAX_PORTS_REMEMBERED) givenPorts.shift();
    return port;
  }
}

/** Runs `work` with a signal that aborts if the task is cancelled. */
export async function unlessCancelled<T>(session: Session, task: Task, work: (signal: AbortSignal) => Promise<T>) {
  const stop = new AbortController();
  const watch = async () => {
    while (!task.cancelling && !stop.signal.aborted) await session.changed(task);
  };
  const abort = () => stop.abort();
  watch().then(abort, abort);
  return work(stop.signal).finally(abort);
}

/** Copies beside the checkout and the model's first request. Whoever needs the copies waits for `copiesOf`. */
export function startCopying(session: Session, task: Task, git: Git, path: string, checkedOut?: Promise<void>): void {
  const done = unlessCancelled(session, task, (signal) => furnish(session, git.with({ signal }), path, checkedOut))
    .catch(async (error) => {
      await checkedOut;
      const text = `The worktree of ${task.id} lacks some of your ignored files, such as node_modules. ${messageOf(error)}`;
      if (!task.cancelling) session.append({ type: "notice", text });
    })
    // The checkout's own failure is reported by whoever made it.
    .catch(() => {})
    .finally(() => copying.delete(path));
  copying.set(path, done);
}

export const copiesOf = (tree: Pick<Worktree, "path"> | undefined) => tree && copying.get(tree.path);

/**
 * Runs the project's set-up command in a checkout that no agent has changed yet, and returns the commit that its task
 * starts from: what the command wrote is not the task's.
 */
export async function setUp(session: Session, git: Git, tree: Worktree): Promise<string> {
  const command = session.setup.config.worktreeSetup;
  return command ? whileIncomplete(tree.path, () => runSetup(session, git, tree, command)) : tree.base;
}

async function runSetup(session: Session, git: Git, tree: Worktree, command: string): Promise<string> {
  const { config } = session.setup;
  await copiesOf(tree);
  mkdirSync(tree.workdir, { recursive: true });
  const env = { ...withoutSecrets(session.env, config, config.passEnv), PORT: String(tree.port) };
  const owned = session.services.processes.start(SHELL, ["-c", command], { cwd: tree.workdir, env });
  const { ok, text } = await awaitCommand(owned, SETUP_SECONDS, git.signal).finally(owned.end);
  if (!ok) {
    const output = redact(text, session.setup.secrets).slice(-MAX_SETUP_OUTPUT);
    throw new Error(`The set-up command \`${command}\` failed:\n${output}`);
  }
  const made = (await strangersIn(git)).flatMap(({ path, ignored }) => (ignored ? path : []));
  await noteReplaceable(git, made);
  const base = await commitUncommitted(git, await snapshot(git), tree.base);
  if (base !== tree.base) await git.run("reset", "--quiet", base);
  return base;
}
