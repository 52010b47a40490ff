import { randomBytes } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Objm } from "@nats-io/obj";
import { connect } from "@nats-io/transport-node";
import { expect, test } from "vitest";
import { git, gitRepo, read, tempDir, writeFiles } from "../../support/files.ts";
import { echo, embedded, latch, rookery, scripted, served } from "../../support/hosts.ts";
import { uses } from "../../support/model.ts";
import { hostConfig, modelWorker, startNats, startWorker, workerNamed } from "./support.ts";

const target = { agent: "agent", handle: "one" };

/** A model that makes the one tool call that its prompt spells out, and replies with the result. */
const obedient = ({ last, afterTool }) => (afterTool ? last : uses(...JSON.parse(last)));
const write = (path, content = "made\n") => JSON.stringify(["write_file", { path, content }]);
const checkoutsOn = ({ home }) =>
  readdirSync(join(home, "workers/1/state/checkouts")).filter((name) => name.startsWith("at-"));

test("prompts and replies larger than NATS's message limit arrive whole", async () => {
  const nats = await startNats();
  await startWorker(nats);
  const s = await embedded(hostConfig(nats));
  const prompt = `large ${"héllo 世界 🐦 ".repeat(150_000)}`.trim();
  expect(Buffer.byteLength(prompt)).toBeGreaterThan(2 * 2 ** 20);
  const done = await s.spawn("agent", prompt, { wait: true });
  expect(read(done.record_dir, "out.md") === prompt).toBe(true);
});

test("a remote action is approved on the host, also across its restart, and happens in the worker's directory", async () => {
  const nats = await startNats();
  const worker = await modelWorker(nats, obedient, { name: "far" });
  const s = await embedded(hostConfig(nats));
  const task = await s.spawn("agent", write("yes.txt"));
  const [before] = await s.approvals();
  expect(before.description).toContain("on the worker far");
  await s.restart();
  const [request] = await s.approvals();
  expect(readdirSync(worker.workdir)).toEqual([]);
  await s.call("approval.respond", { approval_id: request.approval_id, choice: "allow" });
  expect((await s.wait(task)).status).toBe("completed");

  const denied = await s.spawn("agent", write("no.txt"));
  await s.call("approval.respond", { approval_id: (await s.approvals())[0].approval_id, choice: "deny" });
  expect((await s.wait(denied)).output).toContain("denied");
  expect([readdirSync(worker.workdir), readdirSync(s.workdir)]).toEqual([["yes.txt"], []]);
});

test("a worker's ceiling holds against a task with full permissions", async () => {
  const nats = await startNats();
  const agents = [scripted("agent", [], { readOnly: false })];
  const [reading, asking] = await Promise.all([
    modelWorker(nats, obedient, { pool: "reading", permissions: "read-only" }),
    modelWorker(nats, obedient, { pool: "asking", permissions: "ask" }),
    startWorker(nats, { agents }, { pool: "unconfined", permissions: "read-only" }),
  ]);
  const s = await embedded(hostConfig(nats), { session: { permissions: "full" } });
  await s.spawn("agent", write("a.txt"), { pool: "reading", wait: true });
  expect(reading.requests[1].last).toBe("Not allowed: this task is read-only.");
  await s.spawn("agent", write("a.txt"), { pool: "asking" });
  await s.approvals();
  expect([readdirSync(reading.workdir), readdirSync(asking.workdir)]).toEqual([[], []]);
  expect((await s.spawn("agent", "write a.txt", { pool: "unconfined", wait: true })).error).toContain("can't be held");
});

test("a worker uses its own row and keys, and its usage counts against the host's budget", async () => {
  const nats = await startNats();
  const agents = [scripted("agent", ["--usage=turn"], { passEnv: ["LAB_API_KEY"] })];
  await startWorker(nats, { agents }, { env: { LAB_API_KEY: "the-workers-own-key", WHERE: "worker" } });
  const row = { name: "agent", kind: "acp", command: "not-for-the-worker", pool: "lab" };
  const s = await embedded(hostConfig(nats, { agents: [row] }), { env: { HOST_ONLY: "x", WHERE: "host" } });
  const env = JSON.parse((await s.say(target, "env")).output);
  expect([env.WHERE, env.LAB_API_KEY, env.HOST_ONLY]).toEqual(["worker", "[secret]", undefined]);
  expect((await s.call("subagents.instances")).instances[0].usage).toMatchObject({
    input_tokens: 100,
    output_tokens: 10,
  });
  const nodes = [
    { id: "a", subagent: "agent", prompt_template: "one" },
    { id: "b", subagent: "agent", prompt_template: "two", depends_on: ["a"] },
  ];
  expect((await s.dag(nodes, { budget: { tokens: 50 } })).unfinished).toMatchObject([
    { node: "b", error: expect.stringContaining("budget") },
  ]);
  expect((await s.spawn("nobody", "hi", { pool: "lab", wait: true })).error).toContain('There is no agent "nobody"');
});

test("remote tasks take the workers' slots and not the host's, and an instance stays with its worker", async () => {
  const nats = await startNats();
  const reply = latch();
  const workers = await Promise.all(
    ["a", "b"].map((name) => modelWorker(nats, () => reply.then(() => name), { name, concurrency: 2 })),
  );
  const agents = [{ name: "agent", pool: "lab" }, echo];
  const s = await embedded(hostConfig(nats, { agents, limits: { concurrency: 1 } }));
  const handles = [..."vwxyz"];
  const tasks = await Promise.all(handles.map((instance) => s.spawn("agent", "go", { instance })));
  await expect.poll(() => workers.map(({ requests }) => requests.length)).toEqual([2, 2]);
  expect((await s.call("cluster.status")).pools).toMatchObject([{ workers: 2, slots: 4, running: 4, waiting: 1 }]);
  expect((await s.spawn("echo", "local", { wait: true })).output).toBe("local");
  reply.open();
  const places = (await Promise.all(tasks.map(s.wait))).map(({ output }) => output);
  for (const [i, handle] of handles.entries())
    expect((await s.say({ agent: "agent", handle }, "again")).output).toBe(places[i]);
  await expect(s.spawn("agent", "move", { instance: "v", pool: "other" })).rejects.toThrow("can't move");
});

test("a path is refused for a remote node, and the content goes instead", async () => {
  const nats = await startNats();
  await startWorker(nats);
  const s = await embedded(hostConfig(nats, { agents: [echo] }));
  const graph = (prompt_template) => [
    { id: "here", subagent: "echo", prompt_template: "local text" },
    { id: "there", subagent: "agent", pool: "lab", prompt_template, depends_on: ["here"] },
  ];
  await expect(s.dag(graph("{{ here.output_path }}"))).rejects.toThrow("Cite the content instead: {{ ID.output }}");
  expect((await s.dag(graph("got {{ here.output }}"))).terminal_outputs).toMatchObject([{ text: "got local text" }]);
});

test("a remote builder's change is merged on the host, from the command line", async () => {
  const nats = await startNats();
  const worker = await modelWorker(nats, obedient, { name: "far" });
  // Random bytes don't compress, so the bundle is larger than a message.
  const large = randomBytes(3 * 2 ** 20);
  const workdir = gitRepo({ "README.md": "# From the host\n", large });
  const s = await served({ cluster: nats.cluster }, { workdir, session: { permissions: "edit" } });
  const cli = (...args) => rookery([...args, "--session", s.id], { home: s.home, cwd: workdir });
  const reading = JSON.stringify(["read_file", { path: "README.md" }]);
  const spawned = await cli("spawn", "agent", reading, "--pool", "lab", "--worktree", "--instance", "one");
  expect(spawned.stdout).toContain("From the host");
  await s.say(target, write("src/né w.js", "one\n"));
  const { task_id } = await s.say(target, write("README.md", "# From the worker\n"));
  expect([git(workdir, "status", "--porcelain"), readdirSync(worker.workdir)]).toEqual(["", []]);

  const { stdout } = await cli("ps");
  expect(stdout).toMatch(/agent\/one on far +completed/);
  expect(stdout).toMatch(/^lab +1 +4 +0 +0$/m);
  expect(stdout).toMatch(/^far +lab +ready +0\/4 +edit /m);

  expect(checkoutsOn(worker)).toHaveLength(1);
  expect(await cli("merge", task_id)).toMatchObject({ code: 0 });
  expect([read(workdir, "src/né w.js"), read(workdir, "README.md")]).toEqual(["one\n", "# From the worker\n"]);
  await expect.poll(() => checkoutsOn(worker)).toEqual([]);
});

test("a worker's checkout goes when its branch is merged, also after the host has restarted", async () => {
  const nats = await startNats();
  const worker = await modelWorker(nats, obedient);
  const s = await embedded(hostConfig(nats), { workdir: gitRepo(), session: { permissions: "edit" } });
  const { task_id } = await s.spawn("agent", write("a.txt"), { isolation: "worktree", wait: true });
  await s.restart();
  expect(checkoutsOn(worker)).toHaveLength(1);
  await s.call("worktree.merge", { task_ids: [task_id] });
  expect(read(s.workdir, "a.txt")).toBe("made\n");
  await expect.poll(() => checkoutsOn(worker)).toEqual([]);
});

test("a shallow clone can be sent, and a later commit goes without the history before it", async () => {
  const nats = await startNats();
  await modelWorker(nats, obedient);
  const commit = (directory, files) => {
    git(writeFiles(directory, files), "add", "-A");
    git(directory, "commit", "-qm", "More");
  };
  const [origin, workdir] = [gitRepo(), tempDir()];
  commit(origin, { large: randomBytes(2 ** 20) });
  git(workdir, "clone", "-q", "--depth=1", `file://${origin}`, ".");
  const s = await embedded(hostConfig(nats), { workdir, session: { permissions: "edit" } });
  const isolated = { isolation: "worktree", wait: true };
  expect((await s.spawn("agent", write("a.txt"), isolated)).worktree.files).toEqual(["a.txt"]);
  commit(workdir, { "later.txt": "added since\n" });
  const reading = JSON.stringify(["read_file", { path: "later.txt" }]);
  expect((await s.spawn("agent", reading, isolated)).output).toContain("added since");

  const connection = await connect({ servers: nats.url });
  const stored = await (await new Objm(connection).open("ROOKERY_1_LARGE")).list().finally(() => connection.close());
  expect(stored.map(({ size }) => size > 2 ** 20).sort()).toEqual([false, true]);
});

test("an instance that moves into a worktree keeps what it was told", async () => {
  const nats = await startNats();
  await modelWorker(nats, ({ all }) => all);
  const s = await embedded(hostConfig(nats), { workdir: gitRepo() });
  await s.say(target, "the word is plum");
  const { output } = await s.spawn("agent", "recall", { instance: "one", isolation: "worktree", wait: true });
  expect(output).toContain("plum");
});

test("a script places a call, and its limits on tools and files go along", async () => {
  const nats = await startNats();
  const worker = await modelWorker(nats, obedient, { name: "far" });
  const script = `export const meta = { name: "far", description: "Writes on a worker" };
    const options = { agent: "agent", pool: "lab", allowedTools: ["Write"], writes: ["mine"] };
    return [await agent(${JSON.stringify(write("mine/a.txt"))}, options), await agent(${JSON.stringify(write("b.txt"))}, options)];`;
  const workdir = tempDir({ "far.js": script });
  const s = await served({ cluster: nats.cluster }, { workdir });
  const ran = await rookery(["workflow", "run", "far.js", "--permissions", "edit"], { home: s.home, cwd: workdir });
  expect(ran).toMatchObject({ code: 0, stdout: expect.stringContaining("b.txt is not yours to change") });
  expect(worker.requests[0].tools).toEqual(["write_file", "use_tool"]);
  expect([existsSync(join(worker.workdir, "mine/a.txt")), readdirSync(worker.workdir)]).toEqual([true, ["mine"]]);
  expect((await workerNamed(s, "far")).running).toBe(0);
});
