import { chmodSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { gitRepo, ROOT, read, tempDir, writeFiles } from "../../support/files.ts";
import { echo, embedded, fn, latch, rookery, scripted, served } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { confirm, META, runScript, startScript, withWorker } from "../../support/scripts.ts";

const shout = ({ prompt }) => (prompt.startsWith("fail") ? "" : prompt.toUpperCase());

describe("the API", () => {
  test("pipeline has no barrier, and a throw makes only its item null", async () => {
    const late = latch();
    const s = await withWorker(({ prompt }) => {
      if (prompt === "second a a 0") late.open("B");
      return prompt === "b" ? late : prompt;
    });
    const report = await runScript(
      s,
      `return pipeline(["a", "b", "c"], (item) => agent(item),
        (previous, item) => { if (item === "c") throw new Error("no c"); return previous; },
        (previous, item, i) => agent(\`second \${previous} \${item} \${i}\`));`,
    );
    expect(report.result).toEqual(["second a a 0", "second B b 1", null]);
    expect(report.caveat).toBe("1 item threw and became null. The first: inline-script.js:2: no c");
  });

  test("a failed worker is null, and is counted", async () => {
    const s = await withWorker(shout);
    const report = await runScript(s, `return parallel(["a", "fail", "b"].map((p) => () => agent(p)));`);
    expect(report).toMatchObject({ status: "completed", result: ["A", null, "B"], caveat: "1 of 3 workers failed." });
  });

  test("one script mixes a model, an ACP agent and a function, with each worker's options", async () => {
    const model = await mockModel(({ messages }) => (messages.length === 1 ? '{"n": "x"}' : 'Here: {"n": 2}'));
    const s = await embedded({ ...model.config, agents: [echo, scripted()] });
    const { result } = await runScript(
      s,
      `const schema = { type: "object", properties: { n: { type: "number" } } };
      const options = { schema, model: "mock/small", agentType: "reviewer", systemPrompt: "Be brief.", allowedTools: ["Grep"] };
      return [await agent("count", options), await agent("hi", { agent: "echo" }), await agent("hello", { model: "acp" })];`,
    );
    expect(result).toEqual([{ n: 2 }, "hi", expect.stringContaining("hello")]);
    expect(model.requests[0]).toMatchObject({ model: "small", tools: ["grep", "use_tool"] });
    expect(model.requests[0].system).toMatch(/You review code.*Be brief\./s);
  });

  test("conversationId goes on with a conversation, and a person can steer a worker by its label", async () => {
    const steered = latch();
    const model = await mockModel(({ last, all }) =>
      last === "one" ? steered.then(() => "1") : all.replace(/\n/g, "|"),
    );
    const s = await embedded(model.config);
    const { run_id } = await startScript(
      s,
      `await agent("a", { conversationId: "c" });
      return [await agent("b", { conversationId: "c" }), await agent("one", { label: "Find: auth" })];`,
    );
    await expect.poll(() => model.requests.length).toBe(3);
    expect((await s.steer({ agent: "general", handle: "find-auth" }, "only tokens")).status).toBe("injected");
    steered.open();
    expect((await s.call("workflow.wait", { run_id })).run.result).toEqual(["a|a|b", "1\n\none|1|only tokens"]);
  });

  test("budget follows the workers, and a spent one throws", async () => {
    const usage = { prompt_tokens: 30, completion_tokens: 10, total_tokens: 40 };
    const model = await mockModel(() => ({ content: "ok", usage }));
    const s = await embedded(model.config, { session: { budget: { tokens: 70 } } });
    const { result } = await runScript(
      s,
      `const seen = [];
      try { for (;;) { await agent("x"); seen.push([budget.total, budget.spent(), budget.remaining()]); } }
      catch (error) { return [seen, error.message]; }`,
    );
    expect(result).toEqual([
      [
        [70, 10, 30],
        [70, 20, 0],
      ],
      expect.stringContaining("budget is spent"),
    ]);
  });

  test("timeoutMs fails a worker that takes too long", async () => {
    const s = await withWorker(({ signal }) => new Promise((_, reject) => signal.addEventListener("abort", reject)));
    expect((await runScript(s, `return [await agent("x", { timeoutMs: 20 })];`)).result).toEqual([null]);
  });

  test("workflow() runs another within this run's limits, and its caveat comes along", async () => {
    const inner = `${META} return parallel(args.map((p) => () => agent(p)));`;
    const workdir = tempDir({ "inner.js": inner, "self.js": `${META} return workflow({ scriptPath: "self.js" });` });
    const s = await withWorker(shout, { limits: { tasksPerRun: 4 } }, { workdir });
    const call = (list) => runScript(s, `return workflow({ scriptPath: "inner.js" }, ${JSON.stringify(list)});`);
    expect(await call(["a", "fail"])).toMatchObject({ result: ["A", null], caveat: 'In "t": 1 of 2 workers failed.' });
    expect(await call([..."abcd"])).toMatchObject({
      result: ["A", "B", "C", null],
      caveat: expect.stringMatching(/tasksPerRun is 4/),
    });
    expect((await runScript(s, `return workflow({ scriptPath: "self.js" });`)).error).toContain("in a cycle");
  });

  test("a script that returns while calls wait for their wave counts them, and starts no more", async () => {
    let started = 0;
    const s = await withWorker(({ prompt }) => (++started && prompt === "0" ? "first" : latch()), {
      limits: { concurrency: 1000 },
    });
    const run = await runScript(s, `return Promise.race(Array.from({ length: 900 }, (_, i) => agent(String(i))));`);
    const atTheEnd = started;
    expect([run.result, run.caveat]).toEqual(["first", "The script returned without waiting for 899 calls."]);
    await sleep(50);
    expect(started).toBe(atTheEnd);
  });

  test("a fan-out of changes() takes turns, so that it can't flood the host with processes", async () => {
    const bin = tempDir({ git: `#!/bin/sh\necho "$*" >> "$0.txt"; PATH="${process.env.PATH}" exec git "$@"` });
    chmodSync(join(bin, "git"), 0o755);
    const s = await withWorker(shout, {}, { workdir: gitRepo(), env: { PATH: bin } });
    const body = `return pipeline([1, 2, 3], () => changes({ base: "main" }), ({ files }) => files);`;
    expect((await runScript(s, body)).result).toEqual([[], [], []]);
    // The first and the last step of each.
    const steps = read(bin, "git.txt").match(/merge-base|ls-files/g);
    expect(steps).toEqual(Array(3).fill(["merge-base", "ls-files"]).flat());
  });

  test("a paused run starts none of the checks that wait for their turn", async () => {
    const s = await withWorker(shout, {}, { session: { permissions: "full" } });
    const command = "echo >> began; until [ -e go ]; do sleep 0.02; done";
    const body = `await pipeline(Array(6).fill(), async () => log((await runCheck("${command}")).ok));`;
    const { run_id } = await startScript(s, body);
    const began = () => existsSync(join(s.workdir, "began")) && read(s.workdir, "began").length;
    await expect.poll(began).toBe(4);
    await s.call("workflow.pause", { run_id });
    writeFiles(s.workdir, { go: "" });
    await expect.poll(async () => (await s.call("workflow.progress")).workflows[0].logs.length).toBeGreaterThan(3);
    // Long enough for a fifth to have begun.
    await sleep(200);
    expect(began()).toBe(4);
    await s.call("workflow.resume", { run_id });
    expect([(await s.call("workflow.wait", { run_id })).run.status, began()]).toEqual(["completed", 6]);
  });

  const misuses = [
    [`\nawait pipeline("abc", (x) => agent(x));`, /js:2: TypeError: pipeline\(\) takes an array, and got string/],
    [`await parallel([1]);`, /takes functions/],
    [`await pipeline(Array(4097).fill("x"), (x) => agent(x));`, /limits.fanOut is 4096/],
    [`\n\nawait agent("x", { lable: "y" });`, /js:3: agent\(\): .*Did you mean "label"/],
    [`const ask = agent;\nawait ask("x", 1);`, /js:2: agent\(\): its options must be an object/],
    [`await agent("x", { agentType: "ehco" });`, /Did you mean "echo"/],
    [`await agent("");`, /prompt: must not be empty/],
    [`await workflow("nope");`, /There is no workflow "nope"/],
  ];
  test("a misused call is refused before any worker starts", async () => {
    let calls = 0;
    const s = await withWorker(() => String(++calls));
    for (const [body, error] of misuses)
      expect([(await runScript(s, body)).error, calls]).toEqual([expect.stringMatching(error), 0]);
  });

  const malformed = [
    ["return 1", /js:1:1: a script starts with `export const meta/],
    [`${META}\nconst x = ;`, /js:2:11: not valid JavaScript/],
    [`export const meta = { name: String(1) };`, /js:1:29: meta must be a plain literal/],
    [`export const meta = {};`, /meta: name: is required/],
    [`${META}\nimport fs from "node:fs";`, /js:2:1: a script can't import/],
    [`${META}\nexport default 1;`, /exports only `meta`/],
    [`${META} ${"(".repeat(1e5)}`, /not valid JavaScript/],
    [META + " ".repeat(2 ** 20), /larger than 1 MiB/],
  ];
  test("a malformed script starts no run", async () => {
    const s = await withWorker(shout);
    for (const [script, error] of malformed) await expect(s.call("tools.workflow", { script })).rejects.toThrow(error);
    expect((await s.call("workflow.list")).runs).toEqual([]);
  });

  test("a script with a BOM, a #! line, CRLF and comments keeps its line numbers; args may come as JSON text", async () => {
    const script = `\ufeff#!/usr/bin/env rookery\r\n/* export const meta = 1 */\r\n${META}\r\nthrow new Error(args.a[0]); // end`;
    const s = await withWorker(shout);
    const { error } = await s.call("tools.workflow", { script, args: '{"a": ["here"]}', wait: true });
    expect(error).toBe("inline-script.js:4: here");
  });

  test("any text crosses the sandbox unchanged, and a script may have an agent() of its own", async () => {
    const texts = ["plain", "a\0b", "lone \ud83d", "\ufeff日本語 🐦 é\r\n\u2028"];
    const s = await withWorker(({ prompt }) => texts[Number(prompt)]);
    const body = `const own = (agent) => agent(1); return [await pipeline([..."0123"], (i) => agent(i)), own((n) => n + 1)];`;
    expect((await runScript(s, body)).result).toEqual([texts, 2]);
  });

  test("json: true takes any value, fenced or bare, and a null reply is no failure", async () => {
    const s = await withWorker(({ prompt }) => (prompt.startsWith("a") ? '```json\n{"line": 3}\n```' : "null"));
    const report = await runScript(s, `return pipeline(["a", "b"], (p) => agent(p, { label: p, json: true }));`);
    expect(report).toMatchObject({ result: [{ line: 3 }, null], summary: { completed: 2 } });
  });
});

test("each hostile script ends its own run with the cause, while the host answers and another lane works", async () => {
  const s = await withWorker(shout, { limits: { scriptSeconds: 2, scriptMegabytes: 32, tasksPerRun: 5, fanOut: 50 } });
  const hostile = [
    ["for (;;) Math.abs(1);", /js:1: It computed for too long.*scriptSeconds is 2/],
    ["for (;;) await null;", /scriptSeconds is 2/],
    ["const all = []; for (;;) all.push(new Array(1e5).fill(1));", /out of memory/],
    ["const f = () => [f()]; await parallel([f]);", /js:1: Stack overflow/],
    ["await agent('x'); await new Promise(() => {});", /nothing can settle/],
    ["for (;;) await agent('x').catch(() => {});", /made over 55 calls/],
    ["require('fs');", /'require' is not defined. The sandbox has no files, network, process/],
    ["await import('node:fs');", /no files, network, process/],
    ["await pipeline([1], () => fetch('/'));", /'fetch' is not defined/],
    ["agent.constructor('return process')().exit();", /'process' is not defined/],
  ];
  const started = await Promise.all(hostile.map(([body]) => startScript(s, body)));
  expect((await s.spawn("echo", "still here", { wait: true })).output).toBe("still here");
  await s.call("system.status");
  expect((await s.call("workflow.detail", { run_id: started[0].run_id })).run.status).toBe("running");
  const ended = await Promise.all(started.map(({ run_id }) => s.call("workflow.wait", { run_id })));
  expect(ended.map(({ run }) => [run.status, run.error])).toEqual(
    hostile.map(([, error]) => ["failed", expect.stringMatching(error)]),
  );
});

describe("the workflow tool", () => {
  test("the host reads the guide, starts a script, and is woken with what it returned", async () => {
    const script = `${META} return { loud: await parallel(args.map((p) => () => agent(p, { agent: "w" }))) };`;
    const model = await mockModel(({ last, afterTool }) => {
      if (last.includes("<inbox>")) return "Told.";
      if (!afterTool) return uses("workflow_guide");
      return last.includes("run_id") && !last.includes("guide")
        ? "Started."
        : uses("workflow", { script, args: ["a", "fail"] });
    });
    const s = await embedded({ ...model.config, agents: [fn("w", shout)] });
    await s.say(undefined, "Use a workflow.");
    await expect.poll(async () => (await s.messages()).at(-1).text).toBe("Told.");
    const guide = JSON.parse(model.requests[1].last);
    expect(guide.guide).toContain("declare function pipeline");
    expect(guide.models).toEqual([{ id: "mock/test-model", roles: ["default", "workflow", "research"] }]);
    expect(model.requests.at(-1).last).toMatch(/1 of 2 workers failed.*"A"/s);
  });

  test("the guide's example runs", async () => {
    const [, script] = /```js\n(.*?)```/s.exec(read(ROOT, "workflows", "guide.md"));
    const s = await withWorker(({ prompt }) => ({ stale: prompt.includes("old.md"), evidence: "e" }));
    const { result } = await s.call("tools.workflow", { script, args: { pages: ["old.md", "new.md"] }, wait: true });
    expect(result).toEqual({ stale: [{ page: "old.md", evidence: "e" }], unchecked: [] });
  });

  test("workers only read; a script that wants more is confirmed once, and its writers keep to their files", async () => {
    const model = await mockModel(({ first, afterTool, last }) =>
      afterTool ? last : uses("write_file", { path: first, content: "x" }),
    );
    const s = await embedded(model.config);
    const body = `const tools = ["Write"];
      return [await agent("a.txt"), await agent("b.txt", { allowedTools: tools }),
        await agent("c.txt", { allowedTools: tools, writes: ["b.txt"] })];`;
    const { run_id, status } = await startScript(s, body);
    expect([status, model.requests.length]).toEqual(["queued", 0]);
    const question = await confirm(s);
    expect(question).toContain("may edit files in the working directory without asking");
    expect(read(/\((.*)\)/.exec(question)[1])).toContain(body);
    const { run } = await s.call("workflow.wait", { run_id });
    expect(run.result[2]).toContain("not yours to change");
    expect(readdirSync(s.workdir)).toEqual(["b.txt"]);
  });

  test("tools that a script hides from the confirmation are asked for one by one", async () => {
    const model = await mockModel(({ afterTool }) => (afterTool ? "done" : uses("shell", { command: "true" })));
    const s = await embedded(model.config);
    await startScript(s, `await agent("x", { ["allowed" + "Tools"]: ["Ba" + "sh"] });`);
    expect((await s.approvals())[0].command).toBe("true");
  });

  test("a script that worked is saved, and then runs by name", async () => {
    const s = await withWorker(shout);
    const { run_id } = await runScript(s, "return agent(args);", { args: "a" });
    await s.call("tools.save_workflow", { run_id, name: "loud" });
    expect((await s.call("tools.workflow", { name: "loud", task: "b" })).result).toBe("B");
    const other = await runScript(s, "return 1;");
    await expect(s.call("tools.save_workflow", { run_id: other.run_id, name: "loud" })).rejects.toThrow("exists");
    const failed = await runScript(s, "throw 1;");
    await expect(s.call("tools.save_workflow", { run_id: failed.run_id, name: "x" })).rejects.toThrow("is failed");
  });
});

test("phases, counts and logs reach events, HTTP and a one-turn chat, which prints the result", async () => {
  const model = await mockModel(({ first }) => first);
  const script = `export const meta = { name: "two", phases: [{ title: "Look" }, "Say"] };
    phase("Look"); await parallel([() => agent("a"), () => agent("b", { phase: "Say" })]);
    phase("Say"); log("found", { n: 2 }); console.warn("careful"); return agent("c");`;
  const s = await served(model.config, { workdir: writeFiles(gitRepo(), { "two.js": script }) });
  const events = await s.events();
  const ran = await rookery(["chat", "/workflow two.js", "--session", s.id], { home: s.home, cwd: s.workdir });
  expect([ran.code, ran.stdout]).toEqual([0, "c\n"]);
  expect(ran.stderr).toMatch(/── Look.*── Say.*found \{"n":2\}\ncareful.*Look: 1 of 1 · Say: 2 of 2/s);
  const phases = [
    { title: "Look", total: 1, running: 0, completed: 1, failed: 0 },
    { title: "Say", total: 2, running: 0, completed: 2, failed: 0 },
  ];
  await expect.poll(() => events.findLast(({ type }) => type === "workflow.agents")?.payload.phases).toEqual(phases);

  const { url, token } = JSON.parse(read(s.home, "serve.json"));
  const get = (id, bearer) =>
    fetch(new URL(`/chat/${id}/workflows`, url.replace("ws", "http")), {
      headers: { authorization: `Bearer ${bearer}` },
    });
  expect((await (await get(s.id, token)).json()).workflows).toMatchObject([
    { run: { name: "two", result: "c" }, phase: "Say", phases, logs: [{}, { text: "careful", warning: true }] },
  ]);
  expect([(await get(s.id, "wrong")).status, (await get("nope", token)).status]).toEqual([401, 404]);
});
