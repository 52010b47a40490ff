import { existsSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { tools } from "../../../protocol/methods.ts";
import { Grant, ToolEndpoint } from "../../../src/agents/acp/tool-endpoint.ts";
import { read } from "../../support/files.ts";
import { CLI, echo, embedded, fn, latch, rookery, scripted, served, sessionApi } from "../../support/hosts.ts";
import { mockModel, never, uses } from "../../support/model.ts";

/** The official client, on a server as a process. */
async function mcp(server) {
  const client = new Client({ name: "test", version: "1.0.0" });
  await client.connect(new StdioClientTransport(server));
  onTestFinished(() => client.close());
  async function call(name, input, options) {
    const { isError, content } = await client.callTool({ name, arguments: input }, options);
    if (isError) throw new Error(content[0].text);
    return JSON.parse(content[0].text);
  }
  return { client, call };
}

const command = ({ home, workdir }, ...args) => ({
  command: process.execPath,
  args: [CLI, "mcp", ...args],
  cwd: workdir,
  env: { ROOKERY_HOME: home },
});

async function sessionOf(call, workdir) {
  const [{ id }] = (await call("session.list", { workdir, query: "MCP client" })).sessions;
  return sessionApi(call, id);
}

test("a client spawns, runs a DAG, steers and waits, and finds its work again after it restarts", async () => {
  const gate = latch();
  const agents = [echo, scripted(), fn("slow", () => gate.then(() => "late")), fn("wordy", () => "x".repeat(50_000))];
  const s = await embedded({ agents }, { listen: { port: 0 } });
  const { client, call } = await mcp(command(s, "--patience", "0.2"));

  const listed = (await client.listTools()).tools;
  const left = Object.keys(tools).filter((name) => !listed.some((tool) => tool.name === name));
  expect(left.filter((name) => !/^ops_|loop/.test(name))).toEqual([]);
  expect(listed.find(({ name }) => name === "spawn").description).toContain("- wordy:");
  expect(
    listed.filter(({ description }) => /later message|arrives by itself|arrive without|handoff/.test(description)),
  ).toEqual([]);

  const slow = await call("spawn", { subagent: "slow", prompt_template: "go", wait: true });
  expect(slow).toMatchObject({ status: "running", next: expect.stringContaining(slow.task_id) });
  expect(await call("wait", { ids: [slow.task_id], timeout_seconds: 0.01 })).toEqual({
    running: [slow.task_id],
    results: [],
  });

  const nodes = [
    { id: "first", subagent: "acp", prompt_template: "hold", instance: "h" },
    { id: "second", subagent: "echo", prompt_template: "{{ first.output }}", depends_on: ["first"] },
  ];
  const { run_id } = await call("run_subagent_dag", { task_summary: "Pair", nodes: JSON.stringify(nodes) });
  const progress = [];
  const waiting = call(
    "wait",
    { ids: [slow.task_id, run_id], until: "any" },
    { onprogress: ({ message }) => progress.push(message) },
  );
  await (await sessionOf(s.host().call, s.workdir)).speaking({ agent: "acp", handle: "h" });
  await expect.poll(() => progress).not.toEqual([]);
  expect(await call("send_message", { session_id: "acp/h", message: "turn left" })).toMatchObject({
    delivery: "steered",
  });
  expect(await waiting).toMatchObject({
    running: [slow.task_id],
    results: [{ status: "completed", terminal_outputs: [{ node: "second", text: "holding [steered: turn left]" }] }],
  });

  await expect(call("spawn", { subagent: "eco", prompt_template: "x" })).rejects.toThrow('Did you mean "echo"?');
  await expect(call("wait", { ids: ["nothing"] })).rejects.toThrow('no task "nothing"');
  await expect(call("wiat", {})).rejects.toThrow('Did you mean "wait"?');
  const wordy = await call("spawn", { subagent: "wordy", prompt_template: "go" });
  await client.close();

  gate.open();
  const { results } = await (await mcp(command(s))).call("wait", { ids: [slow.task_id, wordy.task_id] });
  expect(results[0].output).toBe("late");
  expect(results[1].output.length).toBeLessThan(10_000);
  expect(read(results[1].output_file).trim()).toHaveLength(50_000);
});

test("a client is a model: it approves nothing and widens nothing, and is told what waits for the user", async () => {
  const model = await mockModel(({ afterTool }) =>
    afterTool ? "written" : uses("write_file", { path: "x.txt", content: "x" }),
  );
  const agents = [scripted("loose", [], { readOnly: false })];
  const s = await embedded({ ...model.config, agents }, { listen: { port: 0 }, session: { permissions: "full" } });
  const [{ call }, narrow] = await Promise.all([
    mcp(command(s)),
    mcp(command(s, "--session", s.id, "--permissions", "read-only")),
  ]);
  const write = { subagent: "general", prompt_template: "write" };

  await expect(call("spawn", { ...write, permissions: "edit" })).rejects.toThrow('wider than "ask"');
  await expect(narrow.call("spawn", { ...write, permissions: "ask" })).rejects.toThrow('wider than "read-only"');
  await expect(narrow.call("spawn", { subagent: "loose", prompt_template: "x" })).rejects.toThrow("read-only");
  await expect(call("approval.respond", {})).rejects.toThrow("There is no tool");
  await expect(s.call("toolbox.call", { name: "ops_declare" })).rejects.toThrow("There is no tool");

  const { task_id } = await call("spawn", write);
  const { needs_user } = await call("wait", { ids: [task_id] });
  const user = await sessionOf(s.host().call, s.workdir);
  const [{ approval_id }] = await user.approvals();
  expect(needs_user).toEqual([expect.stringMatching(new RegExp(`Create x.txt.*rookery approve ${approval_id}`))]);
  expect(existsSync(join(s.workdir, "x.txt"))).toBe(false);
  const waiting = call("wait", { ids: [task_id] });
  await call("dag_status", {});
  await user.call("approval.respond", { approval_id, choice: "allow" });
  expect((await waiting).results).toMatchObject([{ output: "written" }]);

  await user.call("session.configure", { permissions: "edit" });
  expect(await call("spawn", { ...write, permissions: "edit", wait: true })).toMatchObject({ status: "completed" });
  await user.call("session.delete");
  expect(await call("dag_status", {})).toEqual({ runs: [] });
});

test("a call that needs approval asks the user, goes ahead on their word alone, and is done once", async () => {
  const s = await embedded({ agents: [scripted("loose", [], { readOnly: false })] });
  const call = async (name, input, patience_seconds = 0) =>
    JSON.parse((await s.call("toolbox.call", { name, input, patience_seconds })).text);
  const answer = async (choice) =>
    s.call("approval.respond", { approval_id: (await s.approvals())[0].approval_id, choice });
  const tasks = async () => (await s.call("tasks.list")).tasks;

  const spawn = { subagent: "loose", prompt_template: "hi", wait: true };
  const asked = await call("spawn", spawn, 3600);
  const [{ approval_id, origin }] = await s.approvals();
  expect([origin.name, asked.needs_user]).toEqual(["The MCP client", [expect.stringContaining(approval_id)]]);
  expect(await call("spawn", { wait: true, ...spawn })).toEqual(asked);
  await answer("deny_stop");
  await expect(call("spawn", spawn)).rejects.toThrow("The user denied this");
  expect(await tasks()).toEqual([]);

  await call("spawn", spawn);
  await answer("allow");
  await expect.poll(tasks).toHaveLength(1);
  expect(await call("spawn", spawn, 3600)).toMatchObject({ output: "hi" });
  expect(await tasks()).toHaveLength(1);

  // Two approvals in one call: the agent, then the automation.
  const automation = { name: "nightly", cron: "0 3 * * *", agent: "loose", prompt: "hi", permissions: "ask" };
  await call("create_automation", automation);
  const again = call("create_automation", automation, 3600);
  await answer("allow");
  expect((await again).needs_user[0]).toContain("again and again");
  await answer("allow");
  expect(await call("create_automation", automation, 3600)).toMatchObject({ name: "nightly" });
});

test("a wait outlasts a crash of the host", async () => {
  const model = await mockModel(() => (model.requests.length === 1 ? never() : "second try"));
  const s = await served(model.config);
  onTestFinished(() => rookery(["stop"], s));
  const { call } = await mcp(command(s));
  const { task_id } = await call("spawn", { subagent: "general", prompt_template: "go" });
  const waiting = call("wait", { ids: [task_id] });
  await expect.poll(() => model.requests.length).toBe(1);
  process.kill(s.pid(), "SIGKILL");
  expect((await waiting).results).toMatchObject([{ output: "second try" }]);
});

test("the relay takes an agent that has only stdio servers to the tool endpoint, with its own token alone", async () => {
  const endpoint = new ToolEndpoint();
  onTestFinished(() => endpoint.close());
  const double = {
    name: "double",
    description: "",
    inputSchema: { type: "object" },
    call: async ({ n }) => ({ ok: n > 0, text: `${n * 2}` }),
  };
  const turn = { tools: async () => [double], signal: new AbortController().signal, redact: (text) => text };
  const grant = Object.assign(new Grant(), { turn });
  const server = await endpoint.admit(grant, {}, 10_000);
  const { client, call } = await mcp({ ...server, env: { [server.env[0].name]: server.env[0].value } });
  expect(client.getInstructions()).toContain("<inbox>");
  expect(await call("double", { n: 21 })).toBe(42);
  await expect(call("double", { n: -1 })).rejects.toThrow("-2");
  endpoint.revoke(grant);
  await expect(call("double", { n: 1 })).rejects.toThrow();
  expect(await rookery(server.args.slice(1), {})).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("ROOKERY_MCP_TOKEN"),
  });
});
