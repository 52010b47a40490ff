// What a host holds while it is idle, and how long it takes to open what is stored.
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { connect } from "rookery/client";
import { range } from "./shapes.mjs";
import {
  CLI,
  cleanEnv,
  ECHO_AGENT,
  INSTANT_AGENT,
  inTempDir,
  median,
  megabytes,
  ms,
  openHost,
  runDag,
  timed,
  WIDE_LIMITS,
  withHost,
} from "./support.mjs";

const SETTLE_MS = 2000;
const INSTANCES = 2000;
const ENTRIES = 100_000;
const ENDED_SESSIONS = 1000;
const BATCH = 100;
const ROUNDS = 5;

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

const idleHost = () =>
  inTempDir(async (home) => {
    const rookery = (...args) =>
      execFileSync(process.execPath, [CLI, ...args], { env: { ...cleanEnv(home), ROOKERY_HOME: home }, stdio: "pipe" });
    rookery("serve", "--detach", "--port", "0");
    const client = await connect({ home });
    try {
      await client.call("session.create", { workdir: home });
      const { pid } = await client.call("system.status");
      await sleep(SETTLE_MS);
      return 1024 * execFileSync("ps", ["-o", "rss=", "-p", pid], { encoding: "utf8" });
    } finally {
      client.close();
      rookery("stop");
    }
  });

/** Each instance has had one turn on an ACP agent. */
const idleInstance = () =>
  withHost({ agents: [ECHO_AGENT] }, async ({ call }, workdir) => {
    const { session_id } = await call("session.create", { workdir });
    const spawn = () =>
      call("tools.spawn", { session_id, subagent: ECHO_AGENT.name, prompt_template: "hello", wait: true });
    const heapAfter = async (count) => {
      for (const _ of range(count / BATCH)) await Promise.all(range(BATCH).map(spawn));
      await sleep(SETTLE_MS);
      collectGarbage();
      return process.memoryUsage().heapUsed;
    };
    const before = await heapAfter(2 * BATCH);
    return ((await heapAfter(INSTANCES)) - before) / INSTANCES;
  });

async function medianStart(home, then = () => {}, before = () => {}) {
  const times = [];
  for (const _ of range(ROUNDS)) {
    let host;
    before();
    times.push(
      await timed(async () => {
        host = await openHost(home);
        await then(host);
      }),
    );
    await host.close();
  }
  return median(times);
}

const largeSession = (report) =>
  inTempDir(async (home) => {
    const host = await openHost(home, { limits: WIDE_LIMITS, agents: [INSTANT_AGENT] });
    const { session_id } = await host.call("session.create", { workdir: home });
    const resume = (each) => each.call("session.resume", { session_id });
    const journal = join(home, "sessions", session_id, "journal.jsonl");
    let entries = 0;
    for (let batch = 0; entries < ENTRIES; batch++) {
      await runDag(
        host,
        session_id,
        range(5000).map((i) => ({ id: `n${batch}-${i}`, subagent: INSTANT_AGENT.name, prompt_template: "go" })),
      );
      entries = readFileSync(journal, "latin1").split("\n").length - 2;
    }
    // A host that is killed leaves the session marked as live.
    const [live, asLeft] = [join(home, "live.json"), join(home, "live.copy")];
    cpSync(live, asLeft);
    await host.close();
    const size = megabytes(statSync(journal).size);
    const closed = await medianStart(home, resume);
    const stillLive = await medianStart(home, resume, () => cpSync(asLeft, live));
    report(
      `Start a host and open a session of ${entries.toLocaleString("en")} entries (${size})`,
      `${ms(closed)}; ${ms(stillLive)} if it was still open when the last host died`,
    );
  });

const manySessions = (report) =>
  inTempDir(async (home) => {
    const empty = await medianStart(home);
    for (const _ of range(ENDED_SESSIONS / BATCH)) {
      const host = await openHost(home);
      for (const _ of range(BATCH)) await host.call("session.create", { workdir: home });
      await host.close();
    }
    report(
      "Start a host",
      `${ms(empty)} on an empty home, ${ms(await medianStart(home))} with ${ENDED_SESSIONS.toLocaleString("en")} ended sessions`,
    );
  });

export default async function (report) {
  report("An idle host that listens, with one session", megabytes(await idleHost()));
  report("An idle instance", `${((await idleInstance()) / 1000).toFixed(1)} kB of heap`);
  await largeSession(report);
  await manySessions(report);
}
