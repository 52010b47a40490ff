import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { campaigning, HELD } from "../../support/campaigns.ts";
import { fakeClock } from "../../support/clock.ts";
import { lines } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { call, calls, mockModel, uses } from "../../support/model.ts";

const campaign = "job";
const PLAN = {
  campaign,
  objective: "Find the best N",
  objective_kind: "optimize",
  connection: "local",
  command: HELD,
  params: { N: { min: 1, max: 9 } },
  readings: [{ name: "score", command: "echo x >>checks; cat score 2>/dev/null || echo $N" }],
  metric: "score",
  goal: "max",
  budget_total: 10,
  budget_unit: "hour",
  budget_meter: "wall-clock",
};
const submit = (N) => call("ops_submit", { campaign, configs: [{ N }] });

/** The host delegates to `oncall`, which declares and submits. `woken` answers all that it is told after that. */
async function delegated({
  plan = {},
  woken = (_news) => "noted",
  session = { permissions: "full" },
  ...options
} = {}) {
  const wakeUps = [];
  const model = await mockModel(({ isHost, afterTool, last, messages }) => {
    if (isHost) return messages.length > 1 ? "ok" : uses("spawn", { subagent: "oncall", prompt_template: "tune" });
    if (messages.length === 1) return uses("ops_declare", { ...PLAN, ...plan });
    if (afterTool) return last.includes("campaign_id") ? calls(submit(2)) : "waiting";
    wakeUps.push(last);
    return woken(last);
  });
  const s = campaigning(await embedded(model.config, { session, ...options }));
  await s.say(undefined, "tune it");
  const toldHost = (pattern) => model.requests.filter(({ isHost, last }) => isHost && pattern.test(last));
  async function watching() {
    await expect.poll(() => toldHost(/<inbox>/)).toHaveLength(1);
    await s.trialsAre("running");
    await s.idle();
  }
  return { ...s, model, wakeUps, toldHost, watching };
}

test("one approval covers all rounds, and the report reaches the host that delegated, once", async () => {
  const s = await delegated({
    session: { permissions: "ask" },
    woken: (news) =>
      news.includes("t1 has ended")
        ? calls(submit(8))
        : uses("ops_finish", { campaign, outcome: "done", narrative: "Larger is better." }),
  });
  const [request] = await s.approvals();
  expect(JSON.stringify(request)).toMatch(/command: echo.*param N: a number from 1 to 9.*reading score.*10h/);
  await s.call("approval.respond", { approval_id: request.approval_id, choice: "allow" });
  await s.watching();
  await s.restart(s.release);
  await expect.poll(() => s.toldHost(/# Campaign job: done/)).toHaveLength(1);
  await s.idle();
  await s.restart();
  await s.say(undefined, "anything new?");
  const told = s.toldHost(/# Campaign/);
  expect(told).toHaveLength(1);
  expect(told[0].last).toMatch(/Best: 8 \(t2 N=8\), 300% better.*Larger is better/s);
  expect(s.starts()).toEqual(["t1", "t2"]);
});

test("100 unchanged checks call no model; the condition, a stall and the budget each call it once", async () => {
  const clock = fakeClock();
  const s = await delegated({ clock, plan: { condition: "score > 50", check_seconds: 10, stall_seconds: 7200 } });
  await s.watching();
  const before = s.model.requests.length;
  /** The clock stands still during a check, however slow the machine is. */
  async function check(times) {
    for (let i = 0; i < times; i++) {
      const done = lines(s.workdir, "checks").length;
      clock.pass(10);
      await expect.poll(() => lines(s.workdir, "checks").length, { interval: 2 }).toBeGreaterThan(done);
    }
  }
  await check(100);
  expect(s.model.requests).toHaveLength(before);

  writeFileSync(join(s.workdir, "score"), "51\n");
  await check(3);
  await expect.poll(() => s.wakeUps).toHaveLength(1);
  clock.pass(7300);
  await expect.poll(() => s.wakeUps).toHaveLength(2);
  clock.pass(6 * 3600);
  await expect.poll(() => s.wakeUps).toHaveLength(3);
  expect(s.wakeUps.join()).toMatch(/condition is met.*score=51.*t1 has stalled.*nearly spent/s);
}, 180_000);

test("a trial that goes on after a stall and then hangs is reported again", async () => {
  const clock = fakeClock();
  const unmeasured = { objective_kind: "complete", readings: [], metric: undefined };
  const s = await delegated({ clock, plan: { ...unmeasured, stall_seconds: 60, budget_total: 1000 } });
  await s.watching();
  const wakeUpsLater = () => {
    clock.pass(20);
    return s.wakeUps;
  };
  await expect.poll(wakeUpsLater).toEqual([expect.stringContaining("t1 has stalled")]);
  writeFileSync((await s.status()).trials[0].log, "one more step\n");
  await expect.poll(() => wakeUpsLater()[1]).toContain("t1 has stalled");
});

test("a look budget ends the job of an agent that would poll on, by looks or by a loop", async () => {
  const clock = fakeClock();
  const again = { campaign, eta_seconds: 3600, basis: "again" };
  const s = await delegated({
    clock,
    plan: { budget_total: 2, budget_unit: "look", budget_meter: "look", stall_seconds: 1e6 },
    woken: () => calls(call("ops_check_later", again), call("create_loop", { prompt: "poll", every: "1m" })),
  });
  await s.watching();
  await s.call("tools.ops_check_later", again);
  await s.restart(() => clock.pass(3600));
  const waiting = { budget: { used: 1 }, next_look_at: clock.now() + 3_600_000, trials: [{ status: "running" }] };
  await expect.poll(s.status).toMatchObject(waiting);
  await s.idle();
  clock.pass(3600);
  expect(await s.ended()).toMatchObject({
    reason: expect.stringContaining("Its budget was spent"),
    budget: { meter: "look", used: 2, total: 2 },
    trials: [{ status: "killed" }],
  });
  const { all } = s.model.requests.findLast(({ isHost }) => !isHost);
  expect(all).toMatch(/1 of 2 looks.*2 of 2 looks.*The budget is spent.*Only a turn that the user began/s);
  expect([(await s.call("schedule.list")).schedules, s.reports().length]).toEqual([[], 1]);
});

test("a look replaces the one before, and a question's answer or deadline wakes the agent", async () => {
  const clock = fakeClock();
  const ask = uses("ops_ask_owner", { campaign, question: "Go on?", if_unanswered: "I go on", deadline_seconds: 60 });
  const s = await delegated({ clock, woken: (news) => (news.includes("no answer came") ? "on I go" : ask) });
  await s.watching();
  await s.call("tools.ops_check_later", { campaign, eta_seconds: 60, basis: "the first" });
  await s.call("tools.ops_check_later", { campaign, eta_seconds: 600, basis: "the second" });
  await s.restart(() => clock.pass(610));
  const questions = async () => (await s.call("approval.pending")).questions;
  await expect.poll(questions).toHaveLength(1);
  await s.call("clarify.respond", { request_id: (await questions())[0].request_id, answer: "maybe" });
  await expect.poll(() => s.wakeUps).toHaveLength(2);
  await expect.poll(questions).toHaveLength(1);
  clock.pass(61);
  await expect.poll(() => s.wakeUps).toHaveLength(3);
  expect(s.wakeUps.join()).toMatch(/is due.*the second.*answered "maybe".*no answer came.*I go on/s);
  expect([s.wakeUps.join().includes("the first"), await questions()]).toEqual([false, []]);
});

test("cancelling turns leaves the job running, and an agent that never finishes still yields a report", async () => {
  const s = await delegated();
  await s.watching();
  await s.call("subagent.cancel_session");
  await s.trialsAre("running");
  s.release();
  expect((await s.ended()).reason).toMatch(/its agent did not finish it/);
  await expect.poll(() => s.toldHost(/# Campaign/)).toHaveLength(1);
});

test("after a restart no wake-up goes to another account: the campaign waits for the session's own", async () => {
  const clock = fakeClock();
  const env = { ...process.env, OPENAI_API_KEY: "the-session's-own" };
  const s = await delegated({ clock, session: { permissions: "full", env } });
  await s.watching();
  await s.restart();
  const events = await s.events();
  s.release();
  await expect.poll(() => JSON.stringify(events)).toContain("OPENAI_API_KEY is not what the session had");
  clock.pass(3600);
  expect([s.wakeUps, (await s.status()).status]).toEqual([[], "running"]);
  await s.call("session.configure", { env });
  await expect.poll(() => s.wakeUps[0]).toContain("t1 has ended");
});

test("params, rounds and actions outside the declaration are refused, and nothing starts", async () => {
  const s = campaigning(await embedded());
  const ops = (name, args = {}) => s.call(`tools.ops_${name}`, { campaign, ...args });
  const bad = { ...PLAN, metric: "scroe", condition: "score <> 1", params: { "A B": [1], TRIAL_DIR: ["/"] } };
  await expect(ops("declare", bad)).rejects.toThrow(/4 problems/);
  const actions = [{ name: "save", command: 'echo saved $N | cat >"$TRIAL_DIR/checkpoint"; echo ok' }];
  await ops("declare", { ...PLAN, max_rounds: 1, actions });
  await expect(ops("declare", PLAN)).rejects.toThrow(/can't be changed/);
  const configs = [{ N: 1 }, { N: 10 }, { N: "1; id" }, { N: 1, PATH: "/tmp" }, {}];
  await expect(ops("submit", { configs })).rejects.toThrow(/4 problems.*N is 10.*1; id.*"PATH" is not.*is missing/s);
  expect((await ops("tune_status")).trials).toEqual([]);

  await ops("submit", { configs: [{ N: 3 }] });
  await expect(ops("submit", { configs: [{ N: 4 }] })).rejects.toThrow(/max_rounds is 1/);
  await s.trialsAre("running");
  await expect(ops("act", { action: "rm" })).rejects.toThrow(/not declared/);
  expect(await ops("act", { action: "save" })).toEqual({ exit_code: 0, output: "ok\n" });
  expect((await ops("outputs", { trial: "t1" })).files).toEqual(["checkpoint"]);
  await ops("note", { note: "Three is slow." });
  expect(await ops("kill", { reason: "too slow" })).toMatchObject({ status: "running", stopped: ["t1"] });
  await ops("finish", { outcome: "done" });
  expect(s.reports()[0].text).toMatch(/Unverified: No trial succeeded.*killed \(too slow\).*Three is slow/s);
});
