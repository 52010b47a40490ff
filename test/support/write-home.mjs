// Writes test/homes/VERSION.jsonl, which every later version must open: npm run build && node test/support/write-home.mjs
// Run it once for each release, and never rewrite an older file. The first line says where and when the home was made;
// each other line is one of its files, or a call with the answer that this version gave.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LLMock } from "@copilotkit/aimock";
import { createHost } from "rookery";

/** Secrets, what belongs to a process or a machine, and git's own files. */
const LEFT_OUT = /^home\/(token|serve\.json|host\.log|heartbeat|lock\/|jobs\/)|\/\.git\/|\/(pid|machine\.sh)$/;

// biome-ignore-start lint/suspicious/noTemplateCurlyInString: the workflows' own placeholders
const FILES = {
  "project/README.md": "# Sample\n",
  "project/.rookery/workflows/steps.yaml": `steps:
  - { id: first, agent: gate, task: "first \${input}" }
  - { id: second, agent: echo, needs: [first], task: "second after \${first}" }
  - { id: never, agent: echo, needs: [first], when: false, task: skipped }
`,
  "project/.rookery/workflows/script.js": `export const meta = { name: "script", description: "Two calls in turn" };
phase("Work");
const first = await agent(\`first \${args.input}\`, { agent: "gate" });
log("half done");
return agent(\`second after \${first}\`, { agent: "echo" });
`,
  "project/.rookery/workflows/flow.yaml": `arium:
  function_nodes: [{ name: begin, function_name: passthrough }]
  agents: [{ name: gate, input_filter: [begin] }]
  ariums: [{ name: inner, input_filter: [gate], agents: [{ name: echo }], workflow: { start: echo, edges: [], end: [echo] } }]
  workflow: { start: begin, edges: [{ from: begin, to: [gate] }, { from: gate, to: [inner] }], end: [inner] }
`,
};
// biome-ignore-end lint/suspicious/noTemplateCurlyInString: the workflows' own placeholders

const root = join(realpathSync("/tmp"), "rookery-fixture");
mkdirSync(root);
const [home, workdir] = [join(root, "home"), join(root, "project")];
for (const [name, text] of Object.entries(FILES)) {
  mkdirSync(dirname(join(root, name)), { recursive: true });
  writeFileSync(join(root, name), text);
}
const env = { PATH: "/usr/bin:/bin", HOME: root };
for (const args of [
  "init -q -b main",
  "config user.name Test",
  "config user.email test@example.com",
  "add -A",
  "commit -qm Start",
])
  execFileSync("git", args.split(" "), { cwd: workdir, env });

const model = new LLMock({ port: 0, host: "127.0.0.1" });
model.addFixture({
  match: { predicate: () => true },
  response({ messages }) {
    const { role, content } = messages.at(-1);
    const [, name, input] = (role === "user" && /use (\w+) (\{.*\})$/.exec(content)) || [];
    return name ? { toolCalls: [{ name, arguments: input, id: `call_${messages.length}` }] } : { content: "Done." };
  },
});

/** While this is a list, the gate's tasks wait in it. */
let held;
const agent = (name, run, readOnly = true) => ({ name, kind: "function", readOnly, run });
const config = {
  providers: { mock: { baseUrl: `${await model.start()}/v1` } },
  models: { default: "mock/test-model" },
  agents: [
    agent("echo", ({ prompt }) => prompt),
    agent("gate", ({ prompt }) => (held ? new Promise((resolve) => held.push(() => resolve(prompt))) : prompt)),
    agent("stuck", ({ signal }) => sleep(600_000, "", { signal }), false),
  ],
};

let host = await createHost({ home, env, config });
try {
  let session_key;
  const call = (method, params) => host.call(method, { session_key, ...params });
  const wait = async (started) => call("task.wait", { task_id: (await started).task_id });
  const spawn = (subagent, prompt_template, more) => call("tools.spawn", { subagent, prompt_template, ...more });
  const start = async (workflow, input) => {
    const given = workflow === "script" ? { args: { input } } : { input };
    return { run_id: (await call("workflow.run", { workflow, ...given })).run_id };
  };
  async function until(look) {
    for (let tries = 0; tries < 1500; tries++) {
      const found = await look();
      if (found) return found;
      await sleep(20);
    }
    throw new Error(`This never came true: ${look}`);
  }
  const hasSpoken = (target) => async () =>
    (await call("subagents.instance.history", target)).turns.some((row) => row.live && row.role === "assistant");
  const hasStatus = (id, status) => async () => (await call("subagent.context", { id })).status === status;

  const { files } = await host.call("trust.list", { workdir });
  await host.call("trust.accept", { files: files.map(({ path, sha256 }) => ({ path, sha256 })) });
  await host.call("oncall.machine.add", { id: "gpu", ssh: "me@gpu.example.com", max_jobs: 2 });

  // One session in which all has ended, and one with open work.
  const ended = (await host.call("session.create", { workdir, title: "Ended" })).session_id;
  session_key = ended;
  await wait(spawn("echo", "Grüße, 世界 🪶"));
  await call("session.close");
  session_key = (await host.call("session.create", { workdir, title: "Open", budget: { tasks: 500 } })).session_id;

  const cutOff = await spawn("stuck", "cut off by a restart");
  await until(hasStatus(cutOff.task_id, "run"));
  await host.close();
  host = await createHost({ home, env, config });
  const cancelled = await spawn("stuck", "cancelled");
  await call("subagent.interrupt", { subagent_id: cancelled.task_id });
  await wait(cancelled);

  const look = { agent: "surveyor", handle: "look" };
  const survey = await spawn("surveyor", "Watch for 60 seconds, then give an overview.", { instance: "look" });
  await until(hasSpoken(look));
  await call("subagents.instance.steer", { ...look, text: "Stop watching, and list the largest files instead." });
  await wait(survey);

  const write = (path) => `use write_file ${JSON.stringify({ path, content: "hello\n" })}`;
  const writing = await spawn("general", write("notes.txt"), { instance: "notes" });
  const { approval_id } = await until(async () => (await call("approval.pending")).requests[0]);
  await call("approval.respond", { approval_id, choice: "allow_session" });
  await wait(writing);
  await call("subagents.instance.set_model", { agent: "general", handle: "notes", model: "mock/test-model" });
  await call("subagents.instance.create", { agent: "general", handle: "forgotten" });
  await call("subagents.instance.forget", { agent: "general", handle: "forgotten" });
  const isolated = await wait(spawn("general", write("apart.txt"), { isolation: "worktree", permissions: "edit" }));
  await call("worktree.merge", { task_ids: [isolated.task_id] });

  const nodes = [
    { id: "a", subagent: "echo", prompt_template: '{"ok": true}', schema: { type: "object" } },
    { id: "b", subagent: "echo", prompt_template: "after {{ a.output }}", depends_on: ["a"], check: "true" },
  ];
  await call("tools.run_subagent_dag", { task_summary: "A DAG", nodes, background: false, permissions: "full" });
  await wait(call("turn.send", { content: 'use spawn {"subagent": "echo", "prompt_template": "a child"}' }));
  await until(async () => !(await call("session.resume")).info.running);

  for (const workflow of ["steps", "script", "flow"]) {
    await call("workflow.wait", await start(workflow, "finished"));
    held = [];
    const run = await start(workflow, `paused ${workflow}`);
    const release = await until(() => held[0]);
    held = undefined;
    await call("workflow.pause", run);
    release();
    const gateHasEnded = ({ subagent, status }) => subagent === "gate" && status === "completed";
    await until(async () => (await call("dag.get", run)).run.files.some(gateHasEnded));
  }

  const sweep = { params: { N: ["1", "2"] }, readings: [{ name: "n", command: 'cat "$TRIAL_LOG"' }], goal: "max" };
  const { id: campaign } = await call("oncall.run", {
    name: "sweep",
    command: 'echo "$N"',
    budget_seconds: 60,
    ...sweep,
  });
  await until(async () => (await call("oncall.status", { campaign })).status === "done");
  await call("tools.create_automation", { name: "daily", agent: "echo", prompt: "on schedule", every: "1d" });
  await call("schedule.fire", { schedule: "daily" });
  await until(async () => !(await call("session.resume")).info.running);

  const answers = [];
  async function note(method, params) {
    // Each host starts from a higher `seq` than the last.
    const { seq: _, ...result } = await host.call(method, params);
    answers.push({ method, params, result });
    return result;
  }
  await note("oncall.machines", {});
  await note("trust.list", { workdir });
  await note("session.list", {});
  for (const id of [ended, session_key]) {
    const session = { session_key: id };
    for (const method of ["session.resume", "tasks.list", "subagents.handoff", "worktree.list", "schedule.list"])
      await note(method, session);
    for (const { agent, handle } of (await note("subagents.instances", session)).instances)
      await note("subagents.instance.history", { ...session, agent, handle });
    for (const { id: work, kind } of (await host.call("tasks.list", session)).tasks) {
      if (kind === "dag") await note("workflow.detail", { run_id: work });
      else await note("subagent.context", { id: work });
    }
  }
  await note("oncall.report", { campaign });

  const { server_version: version } = await host.call("system.version");
  await host.close();
  const kept = readdirSync(root, { recursive: true })
    .filter((file) => !LEFT_OUT.test(file) && statSync(join(root, file)).isFile())
    .sort()
    .map((file) => ({ file, text: readFileSync(join(root, file), "utf8") }));
  const rows = [{ root, writtenAt: Date.now(), session: session_key }, ...kept, ...answers];
  writeFileSync(
    new URL(`../homes/${version}.jsonl`, import.meta.url),
    rows.map((row) => `${JSON.stringify(row)}\n`).join(""),
  );
} finally {
  await host.close();
  await model.stop();
  rmSync(root, { recursive: true });
}
