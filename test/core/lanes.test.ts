import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { tempDir } from "../support/files.ts";
import { echo, embedded, fn, latch, scripted } from "../support/hosts.ts";
import { call, calls, mockModel, never, uses } from "../support/model.ts";

const one = { agent: "acp", handle: "one" };
const fan = (prefix, count, subagent) =>
  Array.from({ length: count }, (_, i) => ({ id: `${prefix}${i}`, subagent, prompt_template: prefix }));

test("a busy lane refuses, queues or injects as asked, and never cancels", async () => {
  const s = await embedded({ agents: [scripted()] });
  const first = await s.send(one, "hold");
  await expect(s.send(one, "x")).rejects.toMatchObject({ code: -32003 });
  const second = await s.send(one, "second", { busy: "queue" });
  const third = await s.spawn("acp", "third", { instance: "one" });
  await s.speaking(one);
  expect(await s.send(one, "left", { busy: "inject" })).toMatchObject({
    turn_id: first.turn_id,
    steer_id: expect.any(String),
  });
  expect((await Promise.all([first, second, third].map(s.wait))).map(({ output }) => output)).toEqual([
    "holding [steered: left]",
    "second",
    "third",
  ]);
  expect((await s.say(one, "idle now", { busy: "inject" })).output).toBe("idle now");
});

test("turn.cancel frees the lane, and says so for a queued turn too", async () => {
  const s = await embedded({ agents: [scripted()] });
  const events = await s.events();
  const turns = [await s.send(one, "hold"), await s.send(one, "next", { busy: "queue" })];
  expect(await s.call("turn.cancel", { target: one })).toEqual({ cancelled: true });
  expect((await s.say(one, "free")).output).toMatch(/^free\n\nThe request "hold" was withdrawn/);
  expect(await s.call("turn.cancel", { target: one })).toEqual({ cancelled: false });
  const errors = events.filter(({ type }) => type === "error").map(({ payload }) => [payload.turn_id, payload.message]);
  expect(errors.sort()).toEqual(turns.map(({ turn_id }) => [turn_id, "turn_cancelled"]).sort());
});

test("an idempotency key gives the same turn or steer back, also after a restart", async () => {
  const s = await embedded({ agents: [scripted("acp", [`--state=${tempDir()}`])] });
  const send = () => s.send(one, "hold", { idempotency_key: "a" });
  const inject = () => s.send(one, "left", { idempotency_key: "b", busy: "inject" });
  const [turn, twin] = await Promise.all([send(), send()]);
  await s.speaking(one);
  const [steer, steerTwin] = await Promise.all([inject(), inject()]);
  await s.wait(turn);
  await s.restart();
  expect([twin, await send(), steerTwin, await inject()]).toEqual([turn, turn, steer, steer]);
  expect((await s.history(one)).filter(({ role }) => role === "user")).toHaveLength(2);
});

test("runs share slots fairly, and a direct turn waits for none of them", async () => {
  const order = [];
  const go = latch();
  const s = await embedded({
    agents: [fn("work", ({ prompt }) => order.push(prompt) && go), scripted()],
    limits: { concurrency: 1 },
  });
  const runs = [
    await s.dag(fan("a", 20, "work"), { background: true }),
    await s.dag(fan("b", 3, "work"), { background: true }),
  ];
  const queued = await s.spawn("acp", "delegated", { instance: "one" });
  expect((await s.say(one, "direct")).output).toBe("direct");
  go.open("done");
  for (const { run_id } of runs) await s.call("workflow.wait", { run_id });
  expect(order.slice(0, 8).join("")).toBe("aabababa");
  expect((await s.wait(queued)).output).toBe("delegated");
});

test("the host's and a row's concurrency both hold", async () => {
  const now = { all: 0, narrow: 0 };
  const peak = { ...now };
  const busy =
    (...names) =>
    async () => {
      for (const name of names) peak[name] = Math.max(peak[name], ++now[name]);
      await sleep(10);
      for (const name of names) now[name]--;
      return "done";
    };
  const s = await embedded({
    agents: [fn("narrow", busy("all", "narrow"), { concurrency: 2 }), fn("wide", busy("all"))],
    limits: { concurrency: 5 },
  });
  expect((await s.dag([...fan("n", 12, "narrow"), ...fan("w", 12, "wide")])).status).toBe("completed");
  expect(peak).toEqual({ all: 5, narrow: 2 });
});

test("with one slot, A spawns B and waits", async () => {
  const model = await mockModel(({ afterTool, last }) =>
    afterTool ? JSON.parse(last).output : uses("spawn", { subagent: "echo", prompt_template: "B", wait: true }),
  );
  const s = await embedded({ ...model.config, agents: [echo], limits: { concurrency: 1 } });
  expect((await s.spawn("general", "A", { wait: true })).output).toBe("B");
});

test("a wait that would close a cycle of lanes is refused with its path", async () => {
  const model = await mockModel(({ afterTool, last, first }) => {
    if (afterTool) return last;
    return uses("spawn", {
      subagent: "general",
      instance: first === "to b" ? "b" : "a",
      prompt_template: "to a",
      wait: true,
    });
  });
  const s = await embedded(model.config);
  const { output } = await s.spawn("general", "to b", { instance: "a", wait: true });
  expect(output).toContain("general/b → general/a → general/b");
});

test("a wait returns if its child later needs the lane that it holds", async () => {
  const model = await mockModel(({ afterTool, last }) => {
    if (afterTool || last.includes("<inbox>") || last === "leaf") return "ok";
    return uses(
      "spawn",
      last === "root"
        ? { subagent: "general", prompt_template: "middle", wait: true }
        : { subagent: "general", prompt_template: "leaf", instance: "a" },
    );
  });
  const s = await embedded(model.config);
  expect((await s.spawn("general", "root", { instance: "a", wait: true })).status).toBe("completed");
});

test("a tool that waits returns on a steer, and its result comes through the inbox", async () => {
  const child = latch();
  const model = await mockModel(({ last }) =>
    last === "start" ? uses("spawn", { subagent: "slow", prompt_template: "x", wait: true }) : last,
  );
  const s = await embedded({ ...model.config, agents: [fn("slow", () => child)] });
  const turn = await s.send(undefined, "start");
  await expect.poll(async () => (await s.call("subagent.list")).items.length).toBe(1);
  await s.send(undefined, "never mind", { busy: "inject" });
  expect((await s.wait(turn)).output).toMatch(/"status":"running"[\s\S]*never mind/);
  child.open("LATE");
  await expect.poll(() => model.requests.at(-1).last).toContain("> LATE");
});

test("cancel reaches three levels, also after a restart, though the last ignores it", async () => {
  const model = await mockModel(({ first, all }) => {
    if (all.includes("task_id")) return "waiting";
    return uses("spawn", { subagent: first === "1" ? "general" : "deaf", prompt_template: "2" });
  });
  const s = await embedded({ ...model.config, agents: [fn("deaf", never)] });
  const root = await s.spawn("general", "1");
  const statuses = async () => (await s.call("subagent.list")).items.map(({ status }) => status);
  await expect.poll(statuses).toEqual(["run", "run", "run"]);
  await s.restart();
  await s.call("subagent.interrupt", { subagent_id: root.task_id });
  expect(await statuses()).toEqual(["cancelled", "cancelled", "cancelled"]);
});

test.each([
  ["depth", { limits: { depth: 2 } }, {}, 1 + 3, "limits.depth is 2"],
  ["count", {}, { budget: { tasks: 7 } }, 7, "budget.tasks is 7"],
])(
  "when every child spawns three more, the %s cap holds for the tree",
  async (_name, config, session, tasks, refusal) => {
    const three = () =>
      calls(...[1, 2, 3].map((i) => call("spawn", { subagent: "general", prompt_template: `child ${i}` })));
    const model = await mockModel(({ messages }) => (messages.length === 1 ? three() : "done"));
    const s = await embedded({ ...model.config, ...config }, { session });
    const root = await s.spawn("general", "root");
    await expect.poll(() => model.requests.length).toBeGreaterThan(1);
    await s.restart();
    expect((await s.wait(root)).status).toBe("completed");
    expect((await s.call("subagent.list")).items).toHaveLength(tasks);
    expect(model.requests.map(({ last }) => last).join()).toContain(refusal);
  },
);

test("a spend cap stops a loop, and still holds after a restart", async () => {
  let step = 0;
  const model = await mockModel(() => ({
    ...uses("list_files", { glob: `${step++}` }),
    usage: { prompt_tokens: 900, completion_tokens: 100 },
  }));
  const models = { ...model.config.models, prices: { "mock/test-model": { input: 1000, output: 1000 } } };
  const s = await embedded({ ...model.config, models }, { session: { budget: { usd: 2.5 } } });
  expect(await s.spawn("general", "loop", { wait: true })).toMatchObject({
    error: expect.stringContaining("budget.usd is 2.5"),
    usage: { cost_usd: 3 },
  });
  await s.restart();
  await expect(s.spawn("general", "more")).rejects.toMatchObject({ kind: "limit_exceeded" });
  expect(model.requests).toHaveLength(3);
});

test("an instance is created idle, pages its history, and is forgotten with its records kept", async () => {
  const s = await embedded({ agents: [scripted()] });
  expect((await s.call("subagents.instance.create", one)).instance).toMatchObject({ ...one, status: "idle" });
  await expect(s.call("subagents.instance.create", one)).rejects.toThrow(/exists/);
  const { record_dir } = await s.say(one, "a");
  await s.say(one, "b");
  const latest = await s.history({ ...one, limit: 3 });
  const rest = await s.history({ ...one, before: latest[0].seq });
  expect([...rest, ...latest].map(({ role, content }) => `${role}:${content}`)).toEqual([
    "user:a",
    "assistant:a",
    "user:b",
    "assistant:b",
  ]);
  await s.send(one, "hold");
  await expect(s.call("session.delete")).rejects.toMatchObject({ code: -32003 });
  expect(await s.call("subagents.instance.forget", one)).toEqual({ removed: true });
  expect([await s.history(one), existsSync(record_dir)]).toEqual([[], true]);
  expect((await s.say(one, "recall")).output).toBe("recall");
  expect(await s.call("session.delete")).toEqual({ deleted: true });
  await expect(s.messages()).rejects.toMatchObject({ code: -32001 });
  expect(existsSync(record_dir)).toBe(false);
});

test("slash commands work with no model, and anything else says how to connect one", async () => {
  const s = await embedded({ agents: [scripted()] });
  await expect(s.send(undefined, "hello")).rejects.toMatchObject({
    code: -32008,
    message: expect.stringMatching(/ANTHROPIC_API_KEY.*\/help/),
  });
  await expect(s.send(undefined, "/spwan acp x")).rejects.toThrow('Did you mean "spawn"?');
  await expect(s.send(undefined, "/spawn acp")).rejects.toThrow("Usage: /spawn AGENT TASK");
  await s.say(undefined, "/send acp/one hold");
  await s.speaking(one);
  expect((await s.say(undefined, "/ps")).output).toContain("`acp/one` running");
  expect((await s.say(undefined, "/steer acp/one go  left")).output).toContain("Injected");
  await s.idle();
  expect((await s.history(one)).at(-1).content).toBe("[steered: go  left]");
  expect(await s.say(undefined, "/permissions wide")).toMatchObject({
    status: "failed",
    error: expect.stringContaining("read-only, ask"),
  });
  expect(await s.messages()).toHaveLength(8);
});
