import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { RookeryError } from "../protocol/errors.ts";
import type { Home } from "./home.ts";

/** Tells a living process from a later one that was given the same pid. Undefined once it is dead. */
export function processIdentity(pid: number): string | undefined {
  try {
    if (process.platform !== "linux") {
      return execFileSync("ps", ["-o", "lstart=", "-p", String(pid)], { env: { PATH: "/bin:/usr/bin" } }).toString();
    }
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const [state, ...fields] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    return state === "Z" ? undefined : `${boot}/${fields[18]}`;
  } catch {
    return undefined;
  }
}

export interface HomeLock {
  /** The last owner died without letting go, and may have left processes behind. */
  afterCrash: boolean;
  release(): void;
}

function holderOf(link: string): { pid: number; identity: string } | undefined {
  try {
    return JSON.parse(readlinkSync(link));
  } catch {
    return undefined;
  }
}

/**
 * Makes this process the home's one host. Locks are numbered symlinks: making one is atomic, so of two
 * hosts that both find lock N dead, only one gets N + 1.
 */
export function lockHome(home: Home): HomeLock {
  const directory = home.file("lock");
  mkdirSync(directory, { recursive: true });
  const me = JSON.stringify({ pid: process.pid, identity: processIdentity(process.pid) });
  for (;;) {
    const taken = readdirSync(directory).filter((name) => /^\d+$/.test(name));
    const latest = Math.max(0, ...taken.map(Number));
    const holder = holderOf(join(directory, String(latest)));
    if (holder && processIdentity(holder.pid) === holder.identity) {
      throw new RookeryError(
        "forbidden",
        `Another host (pid ${holder.pid}) owns ${home.root}. Use that one, or end it with \`rookery stop\`.`,
      );
    }
    const mine = join(directory, String(latest + 1));
    try {
      symlinkSync(me, mine);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EEXIST") continue;
      throw error;
    }
    for (const name of taken) rmSync(join(directory, name), { force: true });
    return { afterCrash: latest > 0, release: () => rmSync(mine, { force: true }) };
  }
}
