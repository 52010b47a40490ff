// One system on one contest, in a process of its own: node contestant.mjs SYSTEM FORM CONTEST MODE
// A form takes `{directory, tasks, work}`, opens a fresh store and returns `{run, close}`. Only `run` is timed.
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { inTempDir, KILOBYTE, median, timed } from "../support.mjs";
import { ON_AN_AGENT, TASKS } from "./contests.mjs";

const WARM_UPS = 2;
const ROUNDS = 7;
/** No round starts after this, so a slow system has fewer, and its best one counts. */
const PATIENCE_MS = 8000;
const SETTLE_MS = 2000;

const [system, form, contest, mode] = process.argv.slice(2);
const open = (await import(`./${system.toLowerCase()}.mjs`))[form];
const tasks = TASKS[contest]();

const round = (whenDone) =>
  inTempDir(async (directory) => {
    let calls = 0;
    const work = (delay) => {
      calls++;
      return delay ? sleep(delay, KILOBYTE) : KILOBYTE;
    };
    const { run, close } = await open({ directory, tasks, work });
    // These two system calls mark the timed part in a trace.
    process.chdir("/");
    const time = await timed(run);
    process.chdir("/");
    if (contest !== ON_AN_AGENT && calls !== tasks.length) throw new Error(`${calls} of ${tasks.length} tasks ran.`);
    await whenDone?.();
    await close();
    return time;
  });

/** On Linux, `maxRSS` can be the parent's. */
function peakBytes() {
  const status = "/proc/self/status";
  return (
    1024 *
    (existsSync(status) ? /VmHWM:\s*(\d+)/.exec(readFileSync(status, "utf8"))[1] : process.resourceUsage().maxRSS)
  );
}

const say = (figures) => console.log(JSON.stringify(figures));

const MODES = {
  async time() {
    const times = [];
    const start = performance.now();
    while (times.length < WARM_UPS + ROUNDS && performance.now() - start < PATIENCE_MS) times.push(await round());
    say({ time: times.length > 2 * WARM_UPS ? median(times.slice(WARM_UPS)) : Math.min(...times) });
  },
  async once() {
    await round();
    say({ bytes: peakBytes() });
  },
  cold: () => round(() => say({ done: true })),
  idle: () => round(() => sleep(SETTLE_MS).then(() => say({ bytes: process.memoryUsage.rss() }))),
};

await MODES[mode]();
process.exit();
