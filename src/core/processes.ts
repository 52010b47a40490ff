import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { nanoid } from "nanoid";

/** Every descendant inherits this, so it is found even after it left its process group or lost its parent. */
const MARK = "ROOKERY_OWNER";
const TERM_GRACE_MS = 1500;
const KILL_GRACE_MS = 1000;
const POLL_MS = 25;

interface Running {
  pid: number;
  parent: number;
  group: number;
  environment: string;
}

async function readProcess(pid: string): Promise<Running[]> {
  try {
    const stat = await readFile(`/proc/${pid}/stat`, "latin1");
    const [state, parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (state === "Z") return [];
    const environment = await readFile(`/proc/${pid}/environ`, "latin1");
    return [{ pid: Number(pid), parent: Number(parent), group: Number(group), environment }];
  } catch {
    // It has ended, or it is another user's.
    return [];
  }
}

async function listProcesses(): Promise<Running[]> {
  if (process.platform === "linux") {
    const pids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
    return (await Promise.all(pids.map(readProcess))).flat();
  }
  const { stdout } = await promisify(execFile)("ps", ["-xEww", "-o", "pid=,ppid=,pgid=,command="], {
    maxBuffer: 2 ** 28,
  });
  return stdout.split("\n").map((line) => {
    const [pid = 0, parent = 0, group = 0] = line.trim().split(/\s+/, 3).map(Number);
    return { pid, parent, group, environment: line };
  });
}

/** The marked processes, with those in their groups and below them that dropped the mark. */
async function findMarked(mark: string, groups: Set<number>): Promise<number[]> {
  const all = (await listProcesses()).filter(({ pid }) => pid !== process.pid);
  const found = new Set<number>();
  for (let before = -1; before !== found.size; ) {
    before = found.size;
    for (const { pid, parent, group, environment } of all) {
      if (!groups.has(group) && !found.has(parent) && !environment.includes(`${MARK}=${mark}`)) continue;
      found.add(pid);
      if (pid === group) groups.add(group);
    }
  }
  return [...found];
}

async function endMarked(mark: string, groups: Set<number>): Promise<number> {
  const asked = new Set<number>();
  const start = Date.now();
  while (Date.now() - start < TERM_GRACE_MS + KILL_GRACE_MS) {
    const left = await findMarked(mark, groups);
    if (!left.length) break;
    const force = Date.now() - start > TERM_GRACE_MS;
    for (const pid of left) {
      try {
        if (force || !asked.has(pid)) process.kill(pid, force ? "SIGKILL" : "SIGTERM");
      } catch {
        // It ended by itself meanwhile.
      }
      asked.add(pid);
    }
    await sleep(POLL_MS);
  }
  return asked.size;
}

export interface OwnedProcess {
  child: ChildProcessWithoutNullStreams;
  /** Ends the process and everything that it started. */
  end(): Promise<void>;
}

/** Starts a host's child processes so that none of them, nor any of theirs, can outlive it unnoticed. */
export class Processes {
  readonly #homeMark: string;
  #started = false;

  constructor(home: string) {
    this.#homeMark = createHash("sha256").update(home).digest("hex").slice(0, 16);
  }

  start(command: string, args: readonly string[], options: { cwd: string; env: Record<string, string> }): OwnedProcess {
    const mark = `${this.#homeMark}.${nanoid(12)}`;
    this.#started = true;
    const child = spawn(command, args, { cwd: options.cwd, env: { ...options.env, [MARK]: mark }, detached: true });
    // A child may exit without reading its input; its exit status tells the story.
    child.stdin.on("error", () => {});
    let ending: Promise<unknown> | undefined;
    return {
      child,
      async end() {
        ending ??= endMarked(mark, new Set(child.pid ? [child.pid] : []));
        await ending;
      },
    };
  }

  async endAll(): Promise<void> {
    if (this.#started) await this.reapOrphans();
  }

  /** Ends what an earlier host of this home left behind. Call it before starting anything. */
  reapOrphans(): Promise<number> {
    return endMarked(`${this.#homeMark}.`, new Set());
  }
}
