// Lists the machine's processes. A list is whole, or it throws: a process that is left out would be taken for ended.
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import { promisify } from "node:util";
import { isHidden, readStat } from "../../records/process-stat.ts";

const PIDS_PER_TURN = 200;

export interface Running {
  pid: number;
  parent: number;
  group: number;
  /** Empty where the system hides it. */
  environment: string;
}

async function listFromProc(onlyYounger: boolean): Promise<Running[]> {
  const since = onlyYounger ? (readStat(process.pid)?.started ?? 0) : 0;
  const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
  const running: Running[] = [];
  // One file at a time, so that a scan needs one descriptor however many processes there are.
  for (const [index, pid] of pids.entries()) {
    if (index % PIDS_PER_TURN === PIDS_PER_TURN - 1) await nextTurn();
    const stat = readStat(pid);
    if (!stat || stat.started < since) continue;
    // This read waits for a process that is stuck in the kernel, so it is not made on the main thread.
    const environment = await readFile(`/proc/${pid}/environ`, "latin1").catch((error) => {
      if (isHidden(error)) return "";
      throw error;
    });
    running.push({ pid, parent: stat.parent, group: stat.group, environment });
  }
  return running;
}

async function listFromPs(): Promise<Running[]> {
  const columns = "pid=,ppid=,pgid=,state=,command=";
  const { stdout } = await promisify(execFile)("/bin/ps", ["-xEww", "-o", columns], { maxBuffer: 2 ** 28 });
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ].*$/gm)].map(([environment, pid, parent, group]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    environment,
  }));
}

/** `onlyYounger`: those that started before this process may be left out, since none of them descends from it. */
export async function listProcesses(onlyYounger: boolean): Promise<Running[]> {
  const all = await (process.platform === "linux" ? listFromProc(onlyYounger) : listFromPs());
  return all.filter(({ pid }) => pid !== process.pid);
}
