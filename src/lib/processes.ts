import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { nanoid } from "nanoid";
import type { Log } from "./log.ts";
import { listProcesses, type Running } from "./process-list.ts";
import { startWatchdog } from "./watchdog.ts";

/** Every descendant inherits this, so it is found even after it left its process group or lost its parent. */
const MARK = "ROOKERY_OWNER";
const TERM_GRACE_MS = 1500;
const KILL_GRACE_MS = 1000;
const POLL_MS = 25;
const WATCHDOG_GRACE_SECONDS = 4;

/** A tree of processes that is being ended. */
interface Ending {
  mark: string;
  groups: Set<number>;
  /** It may be an earlier host's. */
  inherited: boolean;
  /** When each process, or each group by its negative id, was first signalled. */
  signalled: Map<number, number>;
  /** When a scan first found any of it. */
  foundAt?: number;
  done(): void;
}

const groupId = (group: number) => -group;

/** Says whether the process, or with a negative id the group, was there. */
function signal(id: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(id, name);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}

/** The marked processes, with those in their groups and below them that dropped the mark. */
function membersOf({ mark, groups }: Ending, all: readonly (Running & { marks: string[] })[]): number[] {
  const found = new Set<number>();
  for (let before = -1; before !== found.size; ) {
    before = found.size;
    for (const { pid, parent, group, marks } of all) {
      if (!groups.has(group) && !found.has(parent) && !marks.some((its) => its.startsWith(mark))) continue;
      found.add(pid);
      if (pid === group) groups.add(group);
    }
  }
  return [...found];
}

function withMarks(running: Running): Running & { marks: string[] } {
  const [, ...rests] = running.environment.split(`${MARK}=`);
  return { ...running, marks: rests };
}

/** Asks each to end, once, and kills those that have outstayed the grace which began with the first. */
function terminate({ signalled }: Ending, ids: Iterable<number>): void {
  const now = performance.now();
  const [first = now] = signalled.values();
  for (const id of ids) {
    if (now - first > TERM_GRACE_MS) signal(id, "SIGKILL");
    else if (!signalled.has(id)) signal(id, "SIGTERM");
    signalled.getOrInsert(id, now);
  }
}

export interface OwnedProcess {
  child: ChildProcessWithoutNullStreams;
  /** Ends the process and everything that it started. */
  end(): Promise<void>;
}

/** Starts a host's child processes so that none of them, nor any of theirs, can outlive it unnoticed. */
export class Processes {
  readonly #homeMark: string;
  readonly #log: Log;
  /** The process groups of its children that may still have members. */
  readonly #groups = new Set<number>();
  readonly #endings = new Set<Ending>();
  #watchdog: ReturnType<typeof startWatchdog> | undefined;
  #started = false;
  #sweeping = false;

  constructor(home: string, log: Log) {
    this.#homeMark = hash("sha256", home).slice(0, 16);
    this.#log = log;
  }

  start(command: string, args: readonly string[], options: { cwd: string; env: Record<string, string> }): OwnedProcess {
    const mark = `${this.#homeMark}.${nanoid(12)}`;
    this.#started = true;
    if (process.platform !== "linux") this.#watchdog ??= startWatchdog(WATCHDOG_GRACE_SECONDS);
    const child = spawn(command, args, { cwd: options.cwd, env: { ...options.env, [MARK]: mark }, detached: true });
    // An error that nobody listens for would end the host.
    child.on("error", () => {});
    if (!child.stdin) throw new Error(`Could not start ${command}: too many files are open. See \`ulimit -n\`.`);
    // A child may exit without reading its input; its exit status tells the story.
    child.stdin.on("error", () => {});
    let group = child.pid;
    const forgetGroup = () => {
      if (group && this.#groups.delete(group)) this.#watchdog?.(this.#groups);
      group = undefined;
    };
    if (group) this.#groups.add(group);
    this.#watchdog?.(this.#groups);
    // The id of an empty group may go to a stranger before the turn ends.
    child.once("exit", () => group && !signal(-group, 0) && forgetGroup());
    let ending: Promise<void> | undefined;
    return { child, end: () => (ending ??= this.#end(mark, group ? [group] : [], false).then(forgetGroup)) };
  }

  async endAll(): Promise<void> {
    if (!this.#started) return;
    await this.#end(`${this.#homeMark}.`, this.#groups, false);
    this.#groups.clear();
    this.#watchdog?.(this.#groups);
  }

  /** Ends what an earlier host of this home left behind. Call it before starting anything. */
  reapOrphans(): Promise<void> {
    return this.#end(`${this.#homeMark}.`, [], true);
  }

  #end(mark: string, groups: Iterable<number>, inherited: boolean): Promise<void> {
    return new Promise((done) => {
      this.#endings.add({ mark, groups: new Set(groups), inherited, signalled: new Map(), done });
      if (this.#sweeping) return;
      this.#sweeping = true;
      // A turn ends all its commands at once, and they share the first scan.
      queueMicrotask(() => void this.#sweep());
    });
  }

  /** Each scan serves all that is being ended. Only a scan that succeeded can say that something has. */
  async #sweep(): Promise<void> {
    let failure: unknown;
    while (this.#endings.size) {
      const endings = [...this.#endings];
      try {
        const all = (await listProcesses(!endings.some(({ inherited }) => inherited))).map(withMarks);
        for (const ending of endings) this.#advance(ending, membersOf(ending, all));
      } catch (error) {
        if (!failure) this.#log.warn({ err: error }, "could not list processes; trying again until it works");
        failure = error;
        // Signalling a group takes no descriptor, and frees those of its pipes.
        for (const ending of endings) terminate(ending, Array.from(ending.groups, groupId));
      }
      if (endings.some((ending) => this.#endings.has(ending))) await sleep(POLL_MS);
    }
    this.#sweeping = false;
  }

  #advance(ending: Ending, left: number[]): void {
    terminate(ending, left);
    ending.foundAt ??= performance.now();
    if (left.length && performance.now() - ending.foundAt < TERM_GRACE_MS + KILL_GRACE_MS) return;
    if (left.length) this.#log.warn({ pids: left }, "processes were killed, and have not ended yet");
    this.#endings.delete(ending);
    ending.done();
  }
}
