import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { RookeryError } from "../protocol/errors.ts";
import { homeIdentity } from "../protocol/serve-file.ts";
import type { Home } from "./home.ts";
import { readStat } from "./process-stat.ts";

/** Tells a living process from a later one that was given the same pid. Undefined once it is dead; throws in doubt. */
export function processIdentity(pid: number): string | undefined {
  if (process.platform === "linux") {
    const stat = readStat(pid);
    return stat && `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()}/${stat.started}`;
  }
  // `ps` prints the start in local time, which would change with the machine's zone.
  const env = { TZ: "UTC0", LC_ALL: "C" };
  const ps = spawnSync("/bin/ps", ["-o", "state=,lstart=", "-p", String(pid)], { env, encoding: "utf8" });
  if (ps.status === null) throw ps.error ?? new Error(`ps was ended by ${ps.signal}.`);
  return /^[^Z\s]\S*\s+(.+)/.exec(ps.stdout.trim())?.[1];
}

export interface HomeLock {
  /** The last owner died without letting go, and may have left processes behind. */
  afterCrash: boolean;
  release(): void;
}

function holderOf(link: string): { pid: number; identity: string; home?: string } | undefined {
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
  const here = homeIdentity(home.root);
  const me = JSON.stringify({ pid: process.pid, identity: processIdentity(process.pid), home: here });
  for (;;) {
    const taken = readdirSync(directory).filter((name) => /^\d+$/.test(name));
    const latest = Math.max(0, ...taken.map(Number));
    const holder = holderOf(join(directory, String(latest)));
    // A copy of a home has a copy of its lock.
    if (holder && (holder.home ?? here) === here && processIdentity(holder.pid) === holder.identity) {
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
