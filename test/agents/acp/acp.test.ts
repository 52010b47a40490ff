import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { lines, read, tempDir } from "../../support/files.ts";
import { embedded, isAlive, scripted, served } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

const one = { agent: "acp", handle: "one" };
const two = { agent: "acp", handle: "two" };
const host = (flags = [], row = {}, config = {}, options = {}) =>
  embedded({ agents: [scripted("acp", flags, row)], ...config }, options);

test("sessions share a warm process, eight turns at a time, and an idle one comes back on demand", async () => {
  const s = await host([`--state=${tempDir()}`], {}, { limits: { agentIdleSeconds: 1 } });
  await s.say(one, "plum");
  const pids = [];
  for (let i = 0; i < 12; i++) pids.push((await s.spawn("acp", "pid", { wait: true })).output);
  expect(new Set(pids).size).toBe(1);
  expect((await s.say(one, "recall")).output).toBe("plum | recall");
  const atOnce = await s.dag(
    Array.from({ length: 9 }, (_, i) => ({ id: `n${i}`, subagent: "acp", prompt_template: "pid" })),
  );
  expect(new Set(atOnce.terminal_outputs.map(({ text }) => text)).size).toBe(2);
  await expect.poll(() => isAlive(pids[0])).toBe(false);
  expect((await s.say(one, "recall")).output).toBe("plum | recall | recall");
});

test("eight turns that find no process start only one", async () => {
  const s = await embedded({ agents: [scripted(), scripted("other")] });
  // The host's first turn loads its tools, which an agent's start could outrun.
  await s.spawn("other", "pid", { wait: true });
  const atOnce = await s.dag(
    Array.from({ length: 8 }, (_, i) => ({ id: `n${i}`, subagent: "acp", prompt_template: "pid" })),
  );
  expect(new Set(atOnce.terminal_outputs.map(({ text }) => text)).size).toBe(1);
});

test.each(["refuses", "can't"])(
  "when the agent %s load its session, the loss is reported once and nothing is sent",
  async (how) => {
    const state = tempDir();
    const s = await host(how === "refuses" ? [`--state=${state}`] : []);
    await s.say(one, "plum");
    await s.restart(() => readdirSync(state).forEach((name) => void rmSync(join(state, name))));
    expect(await s.say(one, "recall")).toMatchObject({
      status: "failed",
      error: expect.stringContaining("earlier conversation is lost"),
    });
    expect((await s.say(one, "recall")).output).toBe("recall");
  },
);

test("an agent that can't load a session keeps its conversation through a new mode, idleness and its first tools", async () => {
  const s = await host([], { readOnly: false }, { limits: { agentIdleSeconds: 1 } });
  await s.dag([{ id: "n", subagent: "acp", instance: "one", prompt_template: "plum" }]);
  for (const permissions of ["full", "edit"]) {
    await s.call("session.configure", { permissions });
    await s.say(one, permissions);
  }
  await sleep(1100);
  expect((await s.say(one, "recall")).output).toBe("plum | full | edit | recall");
  const { output: pid } = await s.say(one, "pid");
  await s.call("subagents.instance.forget", one);
  await expect.poll(() => isAlive(pid)).toBe(false);
});

test("a steer that the agent just missed goes in as the next prompt", async () => {
  const s = await host(["--steering=late"]);
  const turn = await s.send(one, "hold");
  await s.speaking(one);
  expect((await s.steer(one, "left")).status).toBe("injected");
  expect((await s.wait(turn)).output).toBe("holding \n\nleft");
});

test("when the agent answers startedNewTurn, that output is recorded, can be cancelled, and the text isn't sent twice", async () => {
  const s = await host(["--steering=old"]);
  const turns = [await s.send(one, "hold"), await s.send(two, "hold")];
  for (const target of [one, two]) await s.speaking(target).then(() => s.steer(target, "left"));
  await expect.poll(async () => (await s.history(two)).at(-1).content).toContain("[stray: left]");
  await s.call("turn.cancel", { target: two });
  expect(await Promise.all(turns.map(s.wait))).toMatchObject([
    { output: "holding \n\n[stray: left]" },
    { status: "cancelled" },
  ]);
  expect((await s.say(one, "recall")).output).toBe("hold | left | recall");
});

test("noise between frames, and text sent a byte at a time, give the exact result; the noise is logged", async () => {
  const s = await host();
  expect((await s.say(one, "noisy 世界🐦é")).output).toBe("世界🐦é");
  await s.host().close();
  await expect.poll(() => existsSync(join(s.home, "host.log")) && read(s.home, "host.log")).toContain("Welcome!");
});

test("an agent that crashes, floods or speaks nonsense fails its task with the reason, and others go on", async () => {
  const limits = { messageBytes: 50_000, toolCalls: 20 };
  const s = await embedded({ agents: [scripted(), scripted("calm")], limits });
  const calm = { agent: "calm", handle: "one" };
  const bystander = await s.send(calm, "hold");
  const reasons = {
    "stop max_tokens": "output limit",
    "stop refusal": "refused",
    "stop banana": 'ended its turn with "banana"',
    "endless reply": "reply is too long",
    "endless thought": "thinking is too long",
    "endless calls": "limits.toolCalls is 20",
    "endless noise": "not an ACP message",
    "endless line": "not an ACP message",
    crash: "exited with code 3. Its last output:\nfatal: out of cheese",
  };
  for (const [prompt, reason] of Object.entries(reasons)) {
    const failure = { status: "failed", output: undefined, error: expect.stringContaining(reason) };
    expect(await s.spawn("acp", prompt, { wait: true })).toMatchObject(failure);
  }
  expect((await s.say(two, "fine")).output).toBe("fine");
  await s.speaking(calm);
  await s.steer(calm, "finish");
  expect((await s.wait(bystander)).status).toBe("completed");
});

test("an agent's rate limit is waited out, and its spent quota pauses its work", async () => {
  const s = await host();
  expect((await s.spawn("acp", "limited 429, try again in 10ms", { wait: true })).output).toBe("got through");
  const events = await s.events();
  const task = await s.spawn("acp", "limited You've hit your usage limit.");
  await expect.poll(() => JSON.stringify(events)).toContain("is spent");
  await s.call("subagents.resume", { agent: "acp" });
  expect((await s.wait(task)).output).toContain("got through");
});

test("an agent that never answers initialize gets a deadline, and one that isn't there is missing", async () => {
  const s = await embedded({
    agents: [scripted("acp", ["--hang"]), scripted("gone", [], { command: "no-such-agent" })],
    limits: { agentStartSeconds: 2 },
  });
  const [hung, gone, { rows }] = await Promise.all([
    s.say(one, "x"),
    s.spawn("gone", "x", { wait: true }),
    s.call("subagents.probe"),
  ]);
  expect(hung.error).toMatch(/did not answer initialize within 2 s[\s\S]*licence server/);
  expect(gone.error).toContain('"no-such-agent" was not found');
  expect(rows.slice(0, 2).map((row) => row.probe_status)).toEqual(["attention", "missing"]);
});

test("cancelling an agent that ignores it ends its whole process tree, and a task that shared it runs again", async () => {
  const log = join(tempDir(), "prompts");
  const s = await host([`--log=${log}`]);
  const bystander = await s.spawn("acp", "hold", { instance: "two" });
  await s.send(one, "stubborn");
  await Promise.all([s.speaking(one), s.speaking(two)]);
  const pids = (await s.history(one)).at(-1).content.split(" ");
  await s.call("turn.cancel", { target: one });
  expect(pids.map(isAlive)).toEqual([false, false]);
  await expect.poll(() => lines(log).filter((line) => line === "hold").length).toBe(2);
  await s.steer(two, "finish");
  expect((await s.wait(bystander)).status).toBe("completed");
});

test("closing the host ends a process tree that ignores SIGTERM", async () => {
  const s = await host();
  await s.send(one, "stubborn");
  await s.speaking(one);
  const pids = (await s.history(one)).at(-1).content.split(" ");
  await s.host().close();
  expect(pids.map(isAlive)).toEqual([false, false]);
});

test("an agent that opens a tool call and goes silent is shown as stalled, and can be stopped", async () => {
  const s = await host([], {}, { limits: { stallSeconds: 1 } });
  const events = await s.events();
  const { run_id } = await s.dag([{ id: "n", subagent: "acp", prompt_template: "stall" }], { background: true });
  await expect
    .poll(() => events.find(({ type }) => type === "dag.node_stalled")?.payload)
    .toMatchObject({ run_id, node: "n" });
  await expect.poll(async () => (await s.call("subagents.instances")).instances[0].step).toBe("Search");
  expect((await s.call("workflow.stop", { run_id })).status).toBe("stopped");
});

test("two nodes ask at once; answering one, twice, lets only that one go on", async () => {
  const s = await host([], { readOnly: false }, { limits: { concurrency: 1 } });
  const [a, b] = ["a", "b"].map((name) => join(s.workdir, name));
  const { run_id } = await s.dag(
    [a, b].map((path, i) => ({ id: `n${i}`, subagent: "acp", prompt_template: `write ${path}` })),
    { background: true },
  );
  const requests = await s.approvals(2);
  expect(requests).toMatchObject([{ command: a, origin: { name: "acp/n0" } }, { command: b }]);
  const answer = (request, choice) => s.call("approval.respond", { approval_id: request.approval_id, choice });
  expect([await answer(requests[0], "allow"), await answer(requests[0], "allow")]).toEqual([
    { ok: true },
    { ok: false },
  ]);
  await s.wait({ task_id: "n0" });
  expect([lines(a), lines(b)]).toEqual([["line"], []]);
  await answer(requests[1], "deny");
  await s.call("workflow.wait", { run_id });
  expect([(await s.wait({ task_id: "n1" })).output, lines(b)]).toEqual(["reject_once", []]);
});

test("in edit mode only edits in the workdir are free", async () => {
  const s = await host([], { readOnly: false }, {}, { session: { permissions: "edit" } });
  expect((await s.say(one, `write ${s.workdir}/free`)).output).toBe("allow_once");
  for (const path of [`${s.workdir}/.git`, `${tempDir()}/outside`]) {
    const turn = await s.send(one, `write ${path}`);
    await s.call("approval.respond", { approval_id: (await s.approvals())[0].approval_id, choice: "deny_stop" });
    expect([(await s.wait(turn)).status, existsSync(path)]).toEqual(["cancelled", false]);
  }
});

test("an unconfined agent is refused read-only work, and a model needs the user's leave to start it", async () => {
  const model = await mockModel(({ afterTool, last }) =>
    afterTool ? last : uses("spawn", { subagent: "acp", prompt_template: "hi", wait: true }),
  );
  const s = await host([], { readOnly: false }, model.config);
  await expect(s.spawn("acp", "x", { permissions: "read-only" })).rejects.toThrow("can't be held to read-only");
  for (const [choice, said] of [
    ["deny", "The user denied this"],
    ["allow", '"output":"hi"'],
  ]) {
    const turn = await s.send(undefined, "go");
    await s.call("approval.respond", { approval_id: (await s.approvals())[0].approval_id, choice });
    expect((await s.wait(turn)).output).toContain(said);
  }
});

test("narrowing the session interrupts the turns that would go on unasked, and no others", async () => {
  const vendor = (preset, mode) =>
    scripted(preset, [`--first-mode=${mode}`, `--state=${tempDir()}`], { preset, readOnly: false });
  const agents = [vendor("claude", "default"), vendor("codex", "read-only"), scripted("acp", [], { readOnly: false })];
  const s = await embedded({ agents }, { session: { permissions: "full" } });
  const hold = async (agent, handle, agentMode, options) => {
    await s.call("subagents.instance.create", { agent, handle });
    if (agentMode) await s.call("subagents.instance.set_mode", { agent, handle, mode: agentMode });
    const task = await s.spawn(agent, "hold", { instance: handle, ...options });
    await s.speaking({ agent, handle });
    return task;
  };
  const [launched, bypassing, asking, loose] = await Promise.all([
    hold("claude", "a"),
    hold("codex", "b", "bypassPermissions"),
    hold("codex", "c"),
    hold("acp", "d"),
  ]);
  await s.call("session.configure", { permissions: "ask" });
  const interrupted = (mode) => ({ status: "interrupted", error: expect.stringContaining(`narrowed to ${mode}`) });
  for (const task of [launched, bypassing]) expect(await s.wait(task)).toMatchObject(interrupted("ask"));
  await s.call("session.configure", { permissions: "read-only" });
  expect(await s.wait(loose)).toMatchObject(interrupted("read-only"));
  await s.steer({ agent: "codex", handle: "c" }, "finish");
  expect((await s.wait(asking)).status).toBe("completed");

  await s.call("task.resolve", { task_id: bypassing.task_id, decision: "retry" });
  await s.speaking({ agent: "codex", handle: "b" });
  await s.steer({ agent: "codex", handle: "b" }, "finish");
  expect((await s.wait(bypassing)).status).toBe("completed");
  expect((await s.say({ agent: "codex", handle: "b" }, "settings")).output).toBe("read-only small");
});

test("modes and models come from the agent's own menus, and survive a restart", async () => {
  const s = await host([`--state=${tempDir()}`]);
  await s.call("subagents.instance.create", one);
  const setMode = (params) => s.call("subagents.instance.set_mode", { ...one, ...params });
  const settings = async () => (await s.say(one, "settings")).output;
  expect((await setMode()).availableModes.map(({ id }) => id)).toEqual(["normal", "high"]);
  await expect(setMode({ mode: "bypassPermissions" })).rejects.toMatchObject({ code: -32011 });
  await expect(s.call("subagents.instance.set_model", { ...one, model: "larg" })).rejects.toThrow(
    'Did you mean "large"?',
  );
  await s.call("session.set_mode", { mode: "high" });
  await s.call("subagents.instance.set_model", { ...one, model: "large" });
  expect(await settings()).toBe("high large");
  expect(await setMode({ mode: "normal", clear: true })).toMatchObject({ mode: "normal", inherited: "high" });
  await s.restart();
  expect(await settings()).toBe("normal large");
  await setMode({ clear: true });
  await s.call("subagents.instance.set_model", { ...one, clear: true });
  expect(await settings()).toBe("high small");
});

test.each([
  [[], {}, { estimated: true, cost_usd: undefined, unmetered_turns: 0 }],
  [["--usage=total"], {}, { input_tokens: 200, output_tokens: 20, cost_usd: 1, unmetered_turns: 0 }],
  [["--usage=each"], { usage: "turn" }, { input_tokens: 200, output_tokens: 20, cost_usd: 1, unmetered_turns: 0 }],
])("usage reported as %j is summed once, or else estimated", async (flags, row, usage) => {
  const s = await host(flags, row, {}, { session: { budget: { tokens: 10_000 } } });
  expect((await s.spawn("acp", "a", { instance: "one", wait: true })).notices[0]).toContain("only if it reports usage");
  await s.say(one, "b");
  expect((await s.call("session.resume")).info.usage).toMatchObject(usage);
});

test("a child gets only its own keys and a scoped token, and no key is stored", async () => {
  const env = {
    ANTHROPIC_API_KEY: "sk-host-0123456789",
    GITHUB_TOKEN: "gh-0123456789abc",
    OWN_API_KEY: "own-0123456789abc",
    EDITOR: "vi",
  };
  const s = await served(
    { agents: [scripted("acp", [], { passEnv: ["OWN_API_KEY"] })] },
    { session: { env: { PATH: process.env.PATH, ...env } } },
  );
  expect(read(s.home, "sessions", s.id, "journal.jsonl")).not.toContain("0123456789");
  const seen = JSON.parse((await s.say(one, "env")).output);
  expect(Object.keys(seen).sort()).toEqual([
    "EDITOR",
    "OWN_API_KEY",
    "PATH",
    "ROOKERY_OWNER",
    "ROOKERY_SESSION",
    "ROOKERY_TOKEN",
    "ROOKERY_URL",
  ]);
  expect(seen.ROOKERY_TOKEN).not.toBe(JSON.parse(read(s.home, "serve.json")).token);
});
