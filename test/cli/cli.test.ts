import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { gitRepo, lines, read, tempDir, writeFiles } from "../support/files.ts";
import { CLI, isAlive, rookery, scripted } from "../support/hosts.ts";
import { mockModel, uses } from "../support/model.ts";

function user(config = {}, cwd = gitRepo()) {
  const home = writeFiles(tempDir(), { "config.json": config });
  const run = (...args) => rookery(args, { home, cwd, ...(typeof args.at(-1) === "object" ? args.pop() : {}) });
  onTestFinished(() => run("stop"));
  const json = async (...args) => JSON.parse((await run(...args, "--json")).stdout);
  const status = (handle) =>
    expect.poll(async () => (await json("ps")).instances.find((row) => row.handle === handle)?.status);
  return { home, cwd, run, json, status };
}

test("with nothing configured: spawn starts a host, send remembers, and the rest shows what happened", async () => {
  const { run, json, home } = user();
  const [first, twin] = await Promise.all([run("spawn", "surveyor", "TODOs", "--instance", "look"), run("doctor")]);
  expect(first).toMatchObject({
    code: 0,
    stdout: "TODO and FIXME notes (1):\n1. `src/api.js:2` // TODO: reject empty text\n",
  });
  expect(twin).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/surveyor +acp +ready[\s\S]*ANTHROPIC_API_KEY/),
  });
  expect((await run("send", "surveyor/look", "-", { input: "expand 1" })).stdout).toContain("3:   return text;");
  expect(await run("spawn", "surveyor", "write a poem")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("no model"),
  });
  expect(await run("spawn", "survyor", "x")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean "surveyor"?'),
  });
  expect(await run("chat", "hello")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("No model is connected"),
  });
  expect((await run("chat", "/handoff")).stdout).toContain("out.md");
  expect((await run("ps")).stdout).toMatch(/surveyor\/look +completed/);
  expect((await run("logs", "surveyor/look")).stdout).toMatch(/^> TODOs\n[\s\S]*> expand 1\n/);
  expect(await run("logs", "-f", "surveyor/lok")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean "surveyor/look"?'),
  });
  expect(await run("workflow", "run", "audit")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^"general" can't run. No model is connected.*\n$/),
  });
  expect((await run("models")).stdout).toContain("No model is connected");
  expect((await run("models", { env: { ANTHROPIC_API_KEY: "made-up" } })).stdout).toMatch(
    /anthropic\/\S+ +ready +default/,
  );
  await run("spawn", "surveyor", "overview", "--new");
  expect((await json("sessions")).sessions.map(({ title }) => title)).toEqual(["overview", "/handoff"]);
  const { pid } = JSON.parse(read(home, "serve.json"));
  expect([(await run("stop")).stdout, isAlive(pid), (await run("stop")).stdout]).toEqual([
    "Stopped.\n",
    false,
    "No host is running.\n",
  ]);
});

test("steer, cancel and Ctrl-C, each with its exit code", async () => {
  const { run, status } = user({ agents: [scripted(), scripted("plain", ["--steering=none"])] });
  await run("serve", "--detach", "--port", "0");
  const id = (await run("send", "plain/b", "hold", "--background")).stdout.trim();
  const waiting = run("send", "acp/a", "hold");
  await expect.poll(async () => (await run("logs", "acp/a")).stdout).toContain("holding");
  expect(await run("send", "acp/a", "x")).toMatchObject({ code: 2, stderr: expect.stringContaining("--queue") });
  expect([(await run("steer", "acp/a", "go", "left")).code, (await waiting).stdout]).toEqual([
    0,
    "holding [steered: go left]\n",
  ]);
  expect([(await run("steer", "acp/a", "x")).code, (await run("steer", "plain/b", "x")).code]).toEqual([5, 6]);
  const following = run("logs", "-f", id);
  expect([(await run("cancel", id)).code, (await run("cancel", id)).code, (await following).code]).toEqual([0, 1, 0]);
  const doomed = run("spawn", "acp", "hold", "--instance", "c");
  await status("c").toBe("running");
  doomed.child.kill("SIGINT");
  expect((await doomed).code).toBe(130);
  await status("c").toBe("cancelled");
});

test("an instance's mode and model are shown, set and cleared, and it can be forgotten", async () => {
  const { run, json } = user({ agents: [scripted()] });
  await run("send", "acp/one", "hello");
  expect((await run("instance", "model", "acp/one", "large")).stdout).toMatch(/^ +small.*\n\* large/m);
  await run("instance", "mode", "acp/one", "high");
  expect((await run("send", "acp/one", "settings")).stdout).toBe("high large\n");
  expect((await run("instance", "model", "acp/one", "larg")).stderr).toContain('Did you mean "large"?');
  expect(await json("instance", "model", "acp/one", "--clear")).toMatchObject({ model: null });
  expect((await run("instance", "forget", "acp/one")).code).toBe(0);
  expect((await run("instance", "forget", "acp/one")).code).toBe(1);
  expect(await run("instance", "forget", "host")).toMatchObject({ code: 2, stderr: expect.stringContaining("--new") });
});

test("in a pipe an approval is explained and left waiting; the agent's own CLI can't give it", async () => {
  const command = `node ${CLI} approve x 2> refused.txt; node ${CLI} spawn surveyor TODOs > nested.txt`;
  const model = await mockModel(({ afterTool }) => (afterTool ? "done" : uses("shell", { command })));
  const { run, status, cwd } = user(model.config);
  const asked = await run("spawn", "general", "go", "--instance", "a");
  expect([asked.code, existsSync(join(cwd, "refused.txt"))]).toEqual([3, false]);
  const [, id] = /rookery approve (\S+)/.exec(asked.stderr);
  expect((await run("approve")).stdout).toContain(command);
  expect([(await run("approve", id)).code, (await run("approve", id)).code]).toEqual([0, 1]);
  await status("a").toBe("completed");
  expect([read(cwd, "refused.txt"), read(cwd, "nested.txt")]).toEqual([
    expect.stringContaining("Only the user"),
    expect.stringContaining("src/api.js:2"),
  ]);
});

test("a question is answered by number, and restart resumes work that resolve then decides on", async () => {
  const log = join(tempDir(), "prompts");
  const nodes = [{ id: "n", subagent: "acp", prompt_template: "hold" }];
  const model = await mockModel(({ last }) =>
    last === "go" ? uses("run_subagent_dag", { task_summary: "one", nodes, confirm: true }) : "ok",
  );
  const { run, json, status } = user({
    ...model.config,
    agents: [scripted("acp", [`--log=${log}`], { readOnly: false })],
  });
  expect((await run("chat", "go", "--permissions", "full", "--budget", "200k,10m")).stdout).toBe("ok\n");
  await run("answer", (await json("answer"))[0].request_id, "1");
  await expect.poll(() => lines(log)).toEqual(["hold"]);
  await run("restart");
  const [, id] = /rookery resolve (\S+)/.exec((await run("ps")).stderr);
  expect((await run("resolve", id, "retry")).code).toBe(0);
  await expect.poll(() => lines(log)).toEqual(["hold", "hold"]);
  await run("cancel", "--all");
  await status("n").toBe("cancelled");
});

test("a project's config takes effect only while it is trusted as it stands", async () => {
  const { run, cwd } = user();
  const names = async () => (await run("agents")).stdout;
  writeFiles(cwd, { ".rookery/config.json": { agents: [scripted("local")] } });
  expect(await run("spawn", "local", "x")).toMatchObject({ code: 2, stderr: expect.stringContaining("rookery trust") });
  expect(await run("trust")).toMatchObject({ code: 2, stderr: expect.stringMatching(/"name":"local"[\s\S]*--yes/) });
  expect((await run("trust", "--yes")).stdout).toBe("Trusted 1 file.\n");
  expect((await run("spawn", "local", "x")).stdout).toBe("x\n");
  writeFiles(cwd, { ".rookery/config.json": { agents: [scripted("local", ["--hang"])] } });
  expect(await names()).not.toContain("local");
});

test("a config as people save it reads the same; a wrong one gets its file, place and the right name", async () => {
  const row = JSON.stringify(scripted()).replace(/}$/, ",}");
  const { run, home } = user(`\ufeff{\r\n  // mine\r\n  "agents": [${row},],\r\n}\r\n`);
  expect((await run("spawn", "acp", "x")).stdout).toBe("x\n");
  await run("stop");
  for (const [config, said] of [
    [
      '{\n  "limits": {\n    "concurency": 2\n  }\n}',
      /config\.json:3:5: limits\.concurency: unknown key.*Did you mean "concurrency"/,
    ],
    ['{"agents": [\n{"name": "a", "kind": "acp"}]}', /config\.json:2:1: agents\[0\]\.command: is required/],
    ['{"models": {}\n "limits": {}}', /config\.json:2:2: not valid JSON: comma expected/],
    ['{"defaultAgent": "nobody"}', /defaultAgent: "nobody" is not/],
    [Buffer.from("\ufeff{}", "utf16le"), /Save it as UTF-8/],
  ]) {
    writeFiles(home, { "config.json": config });
    expect(await run("ps")).toMatchObject({ code: 2, stderr: expect.stringMatching(said) });
  }
});

test("an agent's control characters don't reach the terminal's side", async () => {
  const { run } = user({ agents: [scripted()] });
  const text = "a\x1b]0;title\x07b";
  expect((await run("send", "acp/a", text)).stdout).toBe(`${text}\n`);
  for (const args of [["logs", "acp/a"], ["ps"], ["sessions"]])
    expect((await run(...args)).stdout).toContain("a\ufffd]0;title\ufffdb");
});

test("a host that was told to leaves when it is idle", async () => {
  const { run, json, home } = user();
  expect((await run("serve", "--port", "0", "--no-open", "--idle-exit", "0.3")).code).toBe(0);
  expect(existsSync(join(home, "serve.json"))).toBe(false);
  const { pid } = await json("serve", "--detach", "--port", "0", "--idle-exit", "2");
  await expect.poll(() => isAlive(pid)).toBe(false);
});

test("an older Node gets one line that says what is needed", async () => {
  const older = "Object.defineProperty(process.versions,'node',{value:'24.1.0'})";
  const env = { NODE_OPTIONS: `--import=data:text/javascript,${older}` };
  expect(await rookery(["ps"], { home: tempDir(), env })).toEqual({
    code: 2,
    stdout: "",
    stderr: "Rookery needs Node 26 or later, and this is Node 24.1.0.\n",
  });
});
