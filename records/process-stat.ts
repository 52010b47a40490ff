import { readFileSync } from "node:fs";

interface ProcessStat {
  parent: number;
  group: number;
  /** Clock ticks since the machine started. */
  started: number;
}

/** Whether a read in `/proc` failed because the process has ended or is another user's, and not for want of resources. */
export function isHidden(error: unknown): boolean {
  return ["ENOENT", "ESRCH", "EACCES", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "");
}

/** What Linux says of a process. Undefined once it has ended; throws if that can't be told. */
export function readStat(pid: number): ProcessStat | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (!stat || fields[0] === "Z") return undefined;
    return { parent: Number(fields[1]), group: Number(fields[2]), started: Number(fields[19]) };
  } catch (error) {
    if (isHidden(error)) return undefined;
    throw error;
  }
}
