// What it costs to watch jobs, and how soon a job's exit is known. It reads /proc, so it needs Linux.
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { inTempDir, median, ms, withHost } from "./support.mjs";

const JOBS = 200;
/** One whole period of the readings and of the budget's guards. */
const WINDOW_MS = 60_000;
/** Checks come quickly at first. After this, polls are at their slowest, and readings come at least once a window. */
const SETTLING_MS = 35_000;
const MS_PER_TICK = 10;
const EXITS = 9;

/** With all the children that it has waited for. */
function cpuOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks) * MS_PER_TICK, 0);
}

/** The shells that supervise jobs, guard their budgets and serve the queue. */
function cpuOfSupervisors(home) {
  const supervising = readdirSync("/proc").map((pid) => {
    try {
      const words = readFileSync(`/proc/${pid}/cmdline`, "utf8");
      return words.includes(home) && words.includes("machine.sh") ? cpuOf(pid) : 0;
    } catch {
      return 0;
    }
  });
  return supervising.reduce((sum, each) => sum + each, 0);
}

async function until(host, campaign, holds) {
  for (;;) {
    const view = await host.call("oncall.status", { campaign });
    if (holds(view)) return view;
    await sleep(100);
  }
}

const inSession = (work) =>
  inTempDir((workdir) =>
    withHost({}, async (host, home) => {
      const { session_id } = await host.call("session.create", { workdir });
      const run = (command, more) => host.call("oncall.run", { session_id, command, budget_seconds: 600, ...more });
      return work({ host, home, workdir, session_id, run });
    }),
  );

export const shareOfCore = (readings) =>
  inSession(async ({ host, home, run }) => {
    await host.call("oncall.machine.add", { id: "local", max_jobs: JOBS });
    const params = { N: Array.from({ length: JOBS }, (_, i) => i) };
    const { id } = await run("echo 1; exec sleep 600", { params, readings });
    try {
      await until(host, id, ({ trials }) => trials.every(({ status }) => status === "running"));
      await sleep(SETTLING_MS);
      const before = cpuOfSupervisors(home) + cpuOf("self");
      await sleep(WINDOW_MS);
      return `${((100 * (cpuOf("self") + cpuOfSupervisors(home) - before)) / WINDOW_MS).toFixed(2)}% of a core`;
    } finally {
      await host.call("oncall.stop", { campaign: id });
      await until(host, id, ({ ended_at }) => ended_at);
    }
  });

/** From the job's last act to the host's record that the campaign has ended. */
const exitDelays = () =>
  inSession(async ({ host, workdir, run }) => {
    const delays = [];
    for (let i = 0; i < EXITS; i++) {
      const { id } = await run(`sleep 1.${i}; exec date +%s%3N >ended`);
      const { ended_at } = await until(host, id, (view) => view.ended_at);
      delays.push(ended_at - Number(readFileSync(join(workdir, "ended"), "utf8")));
    }
    return `${ms(median(delays))}; slowest ${ms(Math.max(...delays))}`;
  });

/** In a process of its own, whose CPU time is its host's alone, so that several can be measured at once. */
async function shareOfCoreApart(readings) {
  const script = `console.log(await (await import(process.argv[1])).shareOfCore(${JSON.stringify(readings)}))`;
  const args = ["--input-type=module", "-e", script, import.meta.url];
  return (await promisify(execFile)(process.execPath, args)).stdout.trim();
}

export default async function measure(report) {
  report("A local job's exit is known after", await exitDelays());
  const readings = [{ name: "last", command: 'tail -n 1 "$TRIAL_LOG"' }];
  const [bare, read] = await Promise.all([undefined, readings].map(shareOfCoreApart));
  report(`${JOBS} watched jobs`, bare);
  report(`${JOBS} watched jobs, each with a reading every minute`, read);
}
