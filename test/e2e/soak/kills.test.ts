import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { lines, read } from "../../support/files.ts";
import { CLI, isAlive, served, sessionApi } from "../../support/hosts.ts";
import { attend, finish, JOBS, loadSetting, unlessDisconnected } from "./load.ts";
import { KILLS, SEED } from "./size.ts";

const KILLS_A_SESSION = 10;

const round = fc.record({
  jobs: fc.array(fc.tuple(fc.constantFrom(...Object.keys(JOBS)), fc.nat(200)), { minLength: 2, maxLength: 4 }),
  // Counted from when all its jobs are acknowledged, or else from the start of the round.
  letsJobsStart: fc.boolean(),
  killAfterMs: fc.nat(500),
  // The next host is killed too, while it starts and recovers.
  killStartAfterMs: fc.option(fc.integer({ min: 100, max: 400 }), { freq: 2, nil: undefined }),
});

const childrenOf = (pid) =>
  readdirSync(`/proc/${pid}/task`).flatMap(
    (thread) => read(`/proc/${pid}/task/${thread}/children`).match(/\d+/g) ?? [],
  );

/** The entries of a journal that were written whole. */
const entriesOf = (home, id) =>
  read(home, "sessions", id, "journal.jsonl")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** No task ends twice or works after its end, and no node or key is served twice. Returns the ended tasks' prompts. */
function checkJournal(entries) {
  const [prompts, places, ended] = [new Map(), new Set(), new Set()];
  for (const entry of entries) {
    if (entry.type === "task") prompts.set(entry.facts.id, entry.prompt.split("\n")[0]);
    const { key, parent, node } = entry.type === "task" || entry.type === "run" ? entry.facts : {};
    const place = key ?? (node && `${parent}/${node}`);
    if (place) {
      expect(places.has(place), `${place} was started twice`).toBe(false);
      places.add(place);
    }
    if (["turn", "task.ended"].includes(entry.type)) expect(ended.has(entry.task), `${entry.task} went on`).toBe(false);
    if (entry.type === "run.ended") expect(ended.has(entry.run), `${entry.run} ended twice`).toBe(false);
    if (entry.type === "task.ended" || entry.type === "run.ended") ended.add(entry.task ?? entry.run);
  }
  const open = new Set([...prompts].flatMap(([id, prompt]) => (ended.has(id) ? [] : [prompt])));
  return [...prompts.values()].filter((prompt) => !open.has(prompt));
}

async function killWhileStarting(home, afterMs) {
  const host = spawn(process.execPath, [CLI, "serve", "--port", "0", "--no-open"], {
    env: { ...process.env, ROOKERY_HOME: home },
    stdio: "ignore",
  });
  const exited = once(host, "exit");
  await sleep(afterMs);
  host.kill("SIGKILL");
  expect(await exited).toEqual([null, "SIGKILL"]);
}

test(`${KILLS} kills in a mixed load lose, double and leave running nothing (seed ${SEED})`, async () => {
  const { config, workdir, heard, forget } = await loadSetting();
  const host = await served(config, { workdir });
  const rounds = await fc.sample(fc.noBias(round), { seed: SEED, numRuns: KILLS });
  const acknowledged = {};
  let [tags, processesWatched, promptsWatched] = [0, 0, 0];
  while (rounds.length) {
    const s = sessionApi(host.client.call, (await host.client.call("session.create", { workdir })).session_id);
    const [jobs, approved, timesHeard] = [[], [], new Map()];
    const count = (prompt) => heard().filter((line) => line === prompt).length;
    const ranAgain = () => [...timesHeard].filter(([prompt, times]) => count(prompt) !== times);

    for (const { jobs: planned, letsJobsStart, killAfterMs, killStartAfterMs } of rounds.splice(0, KILLS_A_SESSION)) {
      let killed = false;
      const starting = planned.map(async ([kind, afterMs]) => {
        await sleep(afterMs);
        if (killed) return;
        jobs.push(await JOBS[kind](s, `${kind}${++tags}`, { workdir, approved }));
        acknowledged[kind] = (acknowledged[kind] ?? 0) + 1;
      });
      const attending = (async () => {
        while (!killed) await attend(s, approved).then(() => sleep(40));
      })();
      const underWay = Promise.all([...starting, attending].map((each) => each.catch(unlessDisconnected)));
      const due = Promise.allSettled(letsJobsStart ? starting : []).then(() => sleep(killAfterMs));
      await Promise.race([due, underWay]);
      killed = true;
      const children = childrenOf(host.pid());
      processesWatched += children.length;
      await host.crash(async () => {
        for (const prompt of checkJournal(entriesOf(host.home, s.id)))
          if (/\d/.test(prompt) && !prompt.startsWith("flow") && !timesHeard.has(prompt))
            timesHeard.set(prompt, count(prompt));
        if (killStartAfterMs) await killWhileStarting(host.home, killStartAfterMs);
      });
      await underWay;

      await expect.poll(() => children.filter(isAlive)).toEqual([]);
      expect(ranAgain()).toEqual([]);
      for (const job of jobs) expect(await job.status(), `${job.id} was lost`).toMatch(/^(?!failed|cancelled|stopped)/);
    }

    await finish(s, jobs, approved);
    checkJournal(entriesOf(host.home, s.id));
    expect(ranAgain()).toEqual([]);
    promptsWatched += [...timesHeard.values()].filter(Boolean).length;
    await s.call("session.close");
    forget();
  }
  const errors = lines(host.home, "host.log").filter((line) => JSON.parse(line).level >= 50);
  expect(errors.filter((line) => !line.includes("killed from outside"))).toEqual([]);
  expect(Object.keys(acknowledged).sort()).toEqual(Object.keys(JOBS).sort());
  // With nothing to watch, the checks on these would pass whatever the host did.
  expect(processesWatched).toBeGreaterThan(0);
  expect(promptsWatched).toBeGreaterThan(0);
  console.log("Acknowledged, and checked:", acknowledged);
});
