// Rookery beside LangGraph, Mastra and acpx. PEERS=fan-out, idle or cli runs only the comparisons with that in their name.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { compareCommands } from "./peers/commands.mjs";
import { formsFor, ON_AN_AGENT, ONE_TASK, TASKS, UNEVEN } from "./peers/contests.mjs";
import { install, NODE, peerFile, ratio, watch } from "./peers/processes.mjs";
import { criticalPath, range, SHAPES } from "./shapes.mjs";
import { inTempDir, median, megabytes, ms } from "./support.mjs";

const COLD_STARTS = 7;
const STRACE = ["strace", "-f", "--seccomp-bpf", "-e", "trace=fsync,fdatasync,chdir", "-o"];

const contestant = (...args) => [NODE, peerFile("contestant.mjs"), ...args];
const ask = async (command, home) => JSON.parse((await watch(command, home)).stdout);

/** One run in a new process: its peak memory and, if they can be traced, its syncs between the contestant's marks. */
async function costOf(entry, home) {
  const trace = join(home, "trace");
  const canTrace = spawnSync(STRACE[0], [...STRACE.slice(1), trace, "true"]).status === 0;
  const { bytes } = await ask([...(canTrace ? [...STRACE, trace] : []), ...contestant(...entry, "once")], home);
  const timedPart = canTrace && readFileSync(trace, "utf8").split('chdir("/"')[1];
  return { bytes, syncs: canTrace ? timedPart.split(/\bf(?:data)?sync\(/).length - 1 : undefined };
}

/** Each system in its fastest form, Rookery first. */
async function race(contest, home) {
  const results = [];
  for (const [system, forms] of Object.entries(formsFor(contest))) {
    const timings = [];
    for (const form of forms) timings.push({ form, ...(await ask(contestant(system, form, contest, "time"), home)) });
    const [{ form, time }] = timings.sort((a, b) => a.time - b.time);
    results.push({ system, form, time, ...(await costOf([system, form, contest], home)) });
  }
  return results;
}

function details(results, count) {
  const lines = results.map(({ system, form, time, bytes, syncs }) => {
    const synced =
      syncs === undefined
        ? "syncs not counted: that takes strace"
        : `${(syncs / count).toFixed(4)} syncs a task (${syncs})`;
    const figures = [ms(time), `${((time / count) * 1000).toFixed(0)} µs a task`, `peak ${megabytes(bytes)}`];
    return `\n  ${`${system} (${form})`.padEnd(30)}${figures.map((each) => each.padStart(18)).join("")}   ${synced}`;
  });
  return lines.join("");
}

function verdict(contest, tasks, [ours, ...peers]) {
  const [best] = peers.toSorted((a, b) => a.time - b.time);
  if (contest === UNEVEN) {
    const over = ({ system, time }) => `${system} ${(time / criticalPath(tasks)).toFixed(3)}`;
    return `makespan over critical path: ${over(ours)} (target 1.02), ${peers.map(over).join(", ")}`;
  }
  const target = contest === ON_AN_AGENT ? undefined : contest.startsWith("Chain") ? 4 : 3;
  return `against ${best.system}, ${ratio(best.time, ours.time, target)}`;
}

/** LangGraph is lightest without a store, so that is the form to be level with. */
const LIGHTEST = [
  ["Rookery", "dag"],
  ["LangGraph", "notDurable"],
  ["LangGraph", "functional"],
  ["Mastra", "steps"],
];

async function compareStarts(report, home) {
  const starts = LIGHTEST.map(() => []);
  for (const _ of range(COLD_STARTS)) {
    for (const [i, entry] of LIGHTEST.entries())
      starts[i].push((await watch(contestant(...entry, ONE_TASK, "cold"), home, "done")).first);
  }
  const idle = [];
  for (const entry of LIGHTEST) idle.push((await ask(contestant(...entry, ONE_TASK, "idle"), home)).bytes);
  const [ours, ...theirs] = starts.map(median);
  const listed = (figures) => LIGHTEST.map(([system, form], i) => `${system} (${form}) ${figures[i]}`).join(", ");
  report(
    "Cold start to first result: library",
    `${listed([ours, ...theirs].map(ms))}; ${ratio(Math.min(...theirs), ours, 1)}`,
  );
  report("Idle after one task", listed(idle.map(megabytes)));
}

export default (report) =>
  inTempDir(async (home) => {
    const wanted = (name) => name.toLowerCase().includes(process.env.PEERS?.toLowerCase() ?? "");
    const { dependencies } = JSON.parse(readFileSync(peerFile("package.json"), "utf8"));
    const versions = ["@langchain/langgraph", "@mastra/core", "acpx"].map((name) => `${name} ${dependencies[name]}`);
    install();
    report("Peers", versions.join(", "));
    const fanOutCosts = [];
    for (const contest of [...Object.keys(SHAPES), UNEVEN, ON_AN_AGENT].filter(wanted)) {
      const tasks = TASKS[contest]();
      const results = await race(contest, home);
      report(contest, verdict(contest, tasks, results) + details(results, tasks.length));
      if (contest.startsWith("Fan-out")) fanOutCosts.push(results[0].time / tasks.length);
    }
    const [small, large] = fanOutCosts;
    if (large)
      report("Rookery's cost of a task at 10,000 over that at 1,000", `${(large / small).toFixed(2)} (target 1.3)`);
    if (wanted("cold start, idle")) await compareStarts(report, home);
    if (wanted("CLI")) await compareCommands(report);
  });
