import { existsSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { lines, read, tempDir } from "../support/files.ts";
import { echo, embedded, fn, isAlive, latch, scripted, served, sessionApi, startHost } from "../support/hosts.ts";
import { mockModel, never, uses } from "../support/model.ts";

const one = { agent: "acp", handle: "one" };
const journalOf = (s) => join(s.home, "sessions", s.id, "journal.jsonl");
const node = (id, subagent, prompt_template, ...depends_on) => ({ id, subagent, prompt_template, depends_on });

test("kill -9 at random points of a 200-node DAG loses and repeats nothing that had ended or was acknowledged", async () => {
  const log = join(tempDir(), "prompts");
  const s = await served(
    { agents: [scripted("acp", [`--log=${log}`, `--state=${tempDir()}`])] },
    { session: { permissions: "read-only" } },
  );
  const events = await s.events({ afterSeq: 0 });
  const random = await fc.sample(fc.nat(60), { seed: 20270102, numRuns: 300 });
  const nodes = Array.from({ length: 200 }, (_, i) =>
    node(`n${i}`, "acp", `sleep ${20 + random[i]} n${i}`, ...(i < 10 ? [] : [`n${i - 10}`, `n${i - 1 - (i % 10)}`])),
  );
  const { run_id } = await s.dag(nodes, { background: true });
  const done = () =>
    new Set(
      events.flatMap(({ type, payload }) =>
        type === "dag.node_updated" && payload.status === "completed" ? payload.node : [],
      ),
    );
  const timesRun = (id) => lines(log).filter((line) => line.endsWith(` ${id}`)).length;
  const finished = new Map();
  const acknowledged = [];
  for (let round = 0; round < 6; round++) {
    const [quick, held] = [`quick${round}`, `held${round}`].map((handle) => ({ agent: "acp", handle }));
    const ended = await s.say(quick, `note ${round}`);
    await s.send(held, "sleep 600000");
    await s.speaking(held);
    await expect.poll(() => done().size).toBeGreaterThanOrEqual(25 * round + 5);
    await sleep(random[200 + round]);
    expect((await s.steer(held, `steer ${round}`)).status).toBe("injected");
    const queued = await s.send(held, `queued ${round}`, { busy: "queue" });
    acknowledged.push({ round, held, ended, queued });
    await s.crash(() => {
      for (const id of done()) if (!finished.has(id)) finished.set(id, timesRun(id));
    });
  }
  expect(await s.call("workflow.wait", { run_id })).toMatchObject({ run: { status: "completed" }, completed: 200 });
  expect(finished.size).toBeGreaterThan(100);
  expect([...finished].filter(([id, times]) => timesRun(id) !== times)).toEqual([]);
  const { text } = await s.call("subagents.handoff");
  const listed = text + read(/earlier: (\S+)/.exec(text)?.[1] ?? "/dev/null");
  for (const { round, held, ended, queued } of acknowledged) {
    expect(listed.split(`${ended.task_id}: completed`)).toHaveLength(2);
    expect((await s.wait(queued)).output.split("\n")[0]).toBe(`queued ${round}`);
    expect(await s.history(held)).toContainEqual(
      expect.objectContaining({ content: `steer ${round}`, receipt: expect.stringMatching(/delivered|unread/) }),
    );
  }
  const { files } = (await s.call("dag.get", { run_id })).run;
  expect(files.filter((file) => !read(file.output_file).endsWith(file.node))).toEqual([]);
  await expect.poll(() => done().size).toBe(200);
  expect(
    events.filter(({ type, payload }) => type === "dag.node_updated" && payload.status === "completed"),
  ).toHaveLength(200);
  expect(events.every(({ seq }, i) => i === 0 || seq > events[i - 1].seq)).toBe(true);
});

test("a pipeline resumed with its delays reversed repeats no finished call", async () => {
  const ran = [];
  const agents = (slow) => ({
    agents: [fn("work", ({ prompt }) => (ran.push(prompt) && prompt === slow ? never() : prompt))],
  });
  const s = await embedded(agents("a1"));
  const { run_id } = await s.dag(
    [
      node("a1", "work", "a1"),
      node("b1", "work", "b1"),
      node("a2", "work", "a2", "a1"),
      node("b2", "work", "b2", "b1"),
    ],
    { background: true },
  );
  await expect.poll(async () => (await s.call("workflow.detail", { run_id })).completed).toBe(2);
  await s.restart(undefined, agents("b1"));
  expect((await s.call("workflow.wait", { run_id })).run.status).toBe("completed");
  expect(ran).toEqual(["a1", "b1", "b2", "a1", "a2"]);
});

test("a cut-off task runs again twice at most, and then waits for a decision", async () => {
  let runs = 0;
  const s = await embedded({ agents: [fn("work", ({ prompt }) => (++runs > 3 ? prompt : never()))] });
  const task = await s.spawn("work", "job");
  for (const count of [1, 2, 3]) {
    await expect.poll(() => runs).toBe(count);
    await s.restart();
  }
  expect(await s.wait(task)).toMatchObject({
    status: "interrupted",
    error: expect.stringContaining("cut off 3 times"),
  });
  await s.call("task.resolve", { task_id: task.task_id, decision: "continue", message: "briefly" });
  expect((await s.wait(task)).output).toBe("job\n\nbriefly");
  await expect(s.call("task.resolve", { task_id: task.task_id, decision: "retry" })).rejects.toThrow(/is completed/);
});

test("a task that may have changed something, and a chat turn, are never run again unasked", async () => {
  let runs = 0;
  const s = await embedded({ agents: [fn("writer", () => ++runs && never(), { readOnly: false }), echo, scripted()] });
  const { run_id } = await s.dag([node("w", "writer", "x"), node("after", "echo", "y", "w")], { background: true });
  const turn = await s.send(one, "hold");
  await s.speaking(one);
  await s.restart();
  await s.restart();
  expect((await s.wait(turn)).status).toBe("interrupted");
  expect((await s.call("workflow.wait", { run_id })).run.status).toBe("running");
  await s.call("task.resolve", { task_id: "w", decision: "abandon" });
  expect(await s.call("workflow.wait", { run_id })).toMatchObject({ run: { status: "failed" }, failed: 1, skipped: 1 });
  expect(runs).toBe(1);
});

test("a builtin task goes on by itself only while its journal shows no effect outside its workspace", async () => {
  let stall = true;
  const model = await mockModel(({ first, all }) => {
    if (!/README|Created/.test(all))
      return first === "read" ? uses("list_files") : uses("write_file", { path: ".husky/new", content: "x" });
    return stall ? never() : "finished";
  });
  const s = await embedded(model.config, { workdir: tempDir({ README: "" }), session: { permissions: "full" } });
  const [reader, writer] = [await s.spawn("general", "read"), await s.spawn("general", "write")];
  await expect.poll(() => model.requests.length).toBe(4);
  stall = false;
  await s.restart();
  expect(await s.wait(reader)).toMatchObject({ status: "completed", output: "finished" });
  expect(await s.wait(writer)).toMatchObject({
    status: "interrupted",
    error: expect.stringContaining("may have changed"),
  });
  expect(model.requests).toHaveLength(5);
});

test("a parent that runs again gets its child back", async () => {
  const child = latch();
  let childRuns = 0;
  const model = await mockModel(({ last }) =>
    last.includes('"output"')
      ? JSON.parse(last).output
      : uses("spawn", { subagent: "child", prompt_template: "x", wait: true }),
  );
  const s = await embedded({ ...model.config, agents: [fn("child", () => ++childRuns && child)] });
  const parent = await s.spawn("general", "delegate");
  await expect.poll(() => childRuns).toBe(1);
  await s.restart();
  await expect.poll(() => model.requests.length).toBe(2);
  child.open("from the child");
  expect((await s.wait(parent)).output).toBe("from the child");
  expect((await s.call("subagent.list")).items).toHaveLength(2);
});

test("after a long absence nothing runs until the user says so; paused stays paused and stopped stays stopped", async () => {
  let runs = 0;
  const s = await embedded({ agents: [fn("work", () => ++runs && never())] });
  const [live, paused, stopped] = await Promise.all(
    ["a", "b", "c"].map((id) => s.dag([node(id, "work", "x")], { background: true })),
  );
  const task = await s.spawn("work", "x");
  await expect.poll(() => runs).toBe(4);
  await s.call("workflow.pause", { run_id: paused.run_id });
  await s.call("workflow.stop", { run_id: stopped.run_id });
  onTestFinished(() => vi.useRealTimers());
  runs = 0;
  await s.restart(
    () => vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 16 * 60_000, shouldAdvanceTime: true }),
    { agents: [fn("work", () => `run ${++runs}`)] },
  );
  await sleep(100);
  expect(Object.fromEntries((await s.call("workflow.list")).runs.map(({ id, status }) => [id, status]))).toEqual({
    [live.run_id]: "interrupted",
    [paused.run_id]: "paused",
    [stopped.run_id]: "stopped",
  });
  expect([(await s.wait(task)).status, runs]).toEqual(["interrupted", 0]);
  await s.call("workflow.resume", { run_id: live.run_id });
  expect((await s.call("workflow.wait", { run_id: live.run_id })).run).toMatchObject({
    status: "completed",
    result: "run 1",
  });
});

test("a host that was alive but quiet for long is no long absence", async () => {
  const s = await embedded({ agents: [fn("work", never)] });
  const task = await s.spawn("work", "x");
  onTestFinished(() => vi.useRealTimers());
  const later = new Date(Date.now() + 60 * 60_000);
  await s.restart(
    () => {
      vi.useFakeTimers({ toFake: ["Date"], now: later, shouldAdvanceTime: true });
      utimesSync(join(s.home, "heartbeat"), later, later);
    },
    { agents: [{ ...echo, name: "work" }] },
  );
  expect((await s.wait(task)).status).toBe("completed");
});

test("a task whose agent is gone after a restart waits, and is not lost", async () => {
  const s = await embedded({ agents: [fn("work", never)] });
  const task = await s.spawn("work", "x");
  await s.restart(undefined, {});
  expect(await s.wait(task)).toMatchObject({
    status: "interrupted",
    error: expect.stringContaining('no agent "work"'),
  });
  await s.restart(undefined, { agents: [{ ...echo, name: "work" }] });
  await s.call("task.resolve", { task_id: task.task_id, decision: "retry" });
  expect((await s.wait(task)).output).toBe("x");
});

test("an open approval expires with a kill, and its action runs once at most", async () => {
  const model = await mockModel(({ last }) =>
    last === "(no output)" ? "done" : uses("shell", { command: "echo line >> out.txt" }),
  );
  const s = await served(model.config);
  const task = await s.spawn("general", "append");
  const [before] = await s.approvals();
  await s.crash();
  expect(await s.call("approval.respond", { approval_id: before.approval_id, choice: "allow" })).toEqual({ ok: false });
  const [after] = await s.approvals();
  await s.call("approval.respond", { approval_id: after.approval_id, choice: "allow" });
  expect((await s.wait(task)).status).toBe("completed");
  expect(lines(s.workdir, "out.txt")).toEqual(["line"]);
});

test("a steer sent during a stalled model call is unread after a kill, and read when the task runs again", async () => {
  let stall = true;
  const model = await mockModel(({ last }) => (stall ? never() : last));
  const s = await served(model.config);
  const [chat, work] = ["chat", "work"].map((handle) => ({ agent: "general", handle }));
  await s.send(chat, "think");
  const task = await s.spawn("general", "think", { instance: "work" });
  await expect.poll(() => model.requests.length).toBe(2);
  for (const target of [chat, work]) expect((await s.steer(target, "go left")).status).toBe("injected");
  stall = false;
  await s.crash();
  expect((await s.wait(task)).output).toBe("think\ngo left");
  const receipts = async (target) => (await s.history(target)).filter((row) => row.steer).map((row) => row.receipt);
  expect([await receipts(chat), await receipts(work)]).toEqual([["unread"], ["read"]]);
});

test("the processes that a killed host left, however they hide, are gone when the next one starts", async () => {
  const { command, args } = scripted();
  const s = await served({
    agents: [scripted("acp", [], { command: "sh", args: ["-c", '"$@"; true', "wrapper", command, ...args] })],
  });
  await s.send(one, "stubborn");
  await s.speaking(one);
  const pids = (await s.history(one)).at(-1).content.split(" ");
  await s.crash(() => expect(pids.map(isAlive)).toEqual([true, true]));
  expect(pids.map(isAlive)).toEqual([false, false]);
});

test("records that a crash took are rebuilt", async () => {
  const s = await served({ agents: [scripted()] });
  const { record_dir } = await s.spawn("acp", "kept", { wait: true });
  await s.crash(() => rmSync(record_dir, { recursive: true }));
  await expect.poll(() => existsSync(join(record_dir, "meta.json")) && read(record_dir, "out.md")).toBe("kept");
});

test("NUL bytes in a journal and an empty registry cost only what they cover, and are reported", async () => {
  const s = await embedded({ agents: [echo] });
  const tasks = [];
  for (const prompt of ["first", "second", "third"]) tasks.push(await s.spawn("echo", prompt, { wait: true }));
  const other = await s.host().call("session.create", { workdir: s.workdir, title: "other" });
  await s.restart(() => {
    const bytes = readFileSync(journalOf(s));
    const from = bytes.indexOf('"output":"second"');
    writeFileSync(journalOf(s), bytes.fill(0, from, bytes.indexOf("\n", from) + 1));
    for (const name of ["live.json", "sessions.json"]) writeFileSync(join(s.home, name), "");
  });
  expect(await Promise.all(tasks.map(s.wait))).toMatchObject([
    { output: "first" },
    { status: "failed", error: expect.stringContaining("damage") },
    { output: "third" },
  ]);
  expect((await s.call("session.list")).sessions.map(({ id }) => id).sort()).toEqual([s.id, other.session_id].sort());
  expect((await s.call("system.status")).notices.join("\n")).toMatch(/live\.json was damaged[\s\S]*1 damaged line/);
});

test("a journal cut at any line, or inside one, opens and finishes its run", async () => {
  const s = await embedded({ agents: [echo] });
  const { run_id } = await s.dag([node("a", "echo", "x"), node("b", "echo", "{{ a.output }}y", "a")]);
  await s.host().close();
  const whole = readFileSync(journalOf(s));
  const start = whole.indexOf("\n", whole.indexOf('"type":"run"')) + 1;
  for (
    let end = start;
    end < whole.length;
    end += whole[end] === 10 ? 1 : Math.min(97, whole.indexOf("\n", end) - end)
  ) {
    writeFileSync(journalOf(s), whole.subarray(0, end));
    rmSync(join(s.home, "live.json"));
    const host = await startHost({ agents: [echo] }, { home: s.home });
    expect((await host.call("workflow.wait", { run_id })).run).toMatchObject({ status: "completed", result: "xy" });
    await host.close();
  }
});

test("a journal of a newer format is refused untouched, and other sessions go on", async () => {
  const s = await embedded({ agents: [echo] });
  const newer = '{"format":99}\n{"seq":4,"type":"future"}\n{"torn';
  await s.restart(() => writeFileSync(journalOf(s), newer));
  await expect(s.call("session.resume")).rejects.toThrow(/format 99.*Upgrade/);
  expect(read(journalOf(s))).toBe(newer);
  const { session_id } = await s.host().call("session.create", { workdir: s.workdir });
  expect((await sessionApi(s.host().call, session_id).spawn("echo", "x", { wait: true })).output).toBe("x");
});

test("when the disk takes no more, the call fails, nothing starts, and what was acknowledged stays", async () => {
  const log = join(tempDir(), "prompts");
  // A file size limit makes writes fail part-way, as a full disk does.
  const s = await served(
    { agents: [scripted("acp", [`--log=${log}`])] },
    { wrapper: ["sh", "-c", 'ulimit -f 200; exec "$@"', "sh"] },
  );
  const first = await s.spawn("acp", "small", { wait: true });
  await expect(s.spawn("acp", "big ".repeat(100_000))).rejects.toMatchObject({ kind: "storage_error" });
  expect((await s.spawn("acp", "after", { wait: true })).output).toBe("after");
  await s.crash();
  expect((await s.wait(first)).output).toBe("small");
  expect((await s.call("subagent.list")).items.map(({ label }) => label)).toEqual(["after", "small"]);
  expect(lines(log)).toEqual(["small", "after"]);
});

test("one host owns a home, and it opens only live sessions at its start", async () => {
  const s = await embedded({ agents: [echo] });
  await expect(startHost({}, { home: s.home })).rejects.toThrow(/Another host \(pid \d+\)/);
  await s.spawn("echo", "x", { wait: true });
  await s.restart();
  expect((await s.call("session.list")).sessions).toMatchObject([{ id: s.id, title: "x" }]);
  expect((await s.host().call("system.status")).open_sessions).toBe(0);
});
