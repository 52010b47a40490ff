import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { read, tempDir, writeFiles } from "../../support/files.ts";
import { embedded, latch } from "../../support/hosts.ts";
import { APIS, mockModel, never, uses } from "../../support/model.ts";

const one = { agent: "general", handle: "one" };
const full = { session: { permissions: "full" } };
const notes = { command: process.execPath, args: [join(import.meta.dirname, "../../support/mcp-server.mjs"), "stdio"] };
/** Its server refuses thinking that was signed under another start. */
const claude = { api: "anthropic", model: "claude-sonnet-5-5" };

const json = (value) => JSON.stringify(value, (key, each) => (key === "cache_control" ? undefined : each));
const bytes = (value) => Buffer.byteLength(JSON.stringify(value));
const thoughts = ({ body }) => json(body.messages).match(/"type":"thinking"/g)?.length ?? 0;

/** A request as the pieces that a provider's cache would match, in their order. */
function piecesOf({ body }) {
  const { tools, system, systemInstruction, instructions, messages, input, contents } = body;
  const said = (messages ?? input ?? contents).flatMap((message) => message.parts ?? message.content ?? message);
  return [tools, system ?? systemInstruction ?? instructions, ...said].map(json);
}

/** Makes the call that ends its prompt, and replies with the result. */
const obedient = ({ afterTool, last }) => {
  const asked = /CALL (.*)$/.exec(last);
  return asked && !afterTool ? uses(...JSON.parse(asked[1])) : last;
};
const order = (name, args) => `CALL ${JSON.stringify([name, args])}`;

test.each(APIS)("twenty turns keep one prefix, however each is started: %s", async (api) => {
  let held;
  const model = await mockModel(
    async ({ afterTool }) => {
      await held;
      return afterTool ? "Done." : uses("list_files");
    },
    api === "anthropic" ? claude : { api },
  );
  const s = await embedded(model.config);
  const starts = [
    async (text) => (await s.dag([{ id: text, subagent: "general", instance: "one", prompt_template: text }])).status,
    async (text) => (await s.spawn("general", text, { instance: "one", wait: true })).status,
    async (text) => (await s.say(one, text)).status,
    async (message) =>
      (await s.wait(await s.call("tools.send_message", { session_id: "general/one", message }))).status,
    async (text) => {
      held = latch();
      const asked = model.requests.length;
      const turn = await s.send(one, text);
      await expect.poll(() => model.requests.length).toBeGreaterThan(asked);
      expect((await s.steer(one, "turn left")).status).toBe("injected");
      held.open();
      return (await s.wait(turn)).status;
    },
  ];
  const modes = { 3: "read-only", 7: "full", 12: "edit", 16: "ask" };
  for (let turn = 0; turn < 20; turn++) {
    if (modes[turn]) await s.call("session.configure", { permissions: modes[turn] });
    if (turn % 6 === 5) await s.restart();
    expect(await starts[turn % starts.length](`turn${turn}`)).toBe("completed");
  }
  const requests = model.requests.map(piecesOf);
  expect(requests).toHaveLength(40);
  for (const [i, before] of requests.slice(0, -1).entries())
    expect(requests[i + 1].slice(0, before.length)).toEqual(before);
  const latest = model.requests.at(-1);
  expect(latest.all).toMatch(/change nothing.*turn3.*without asking.*turn7.*may edit files in.*turn12/s);
  expect(latest.all.match(/change nothing/g)).toHaveLength(1);
  if (api === "anthropic") expect(thoughts(latest)).toBe(39);
});

test("a listed tool is refused while the turn has no right to it, by either way of calling it", async () => {
  const model = await mockModel(obedient, claude);
  const s = await embedded(model.config, full);
  const write = { path: "a.txt", content: "a" };
  const spawn = { subagent: "general", prompt_template: "x" };
  await s.say(one, "hi");
  await s.call("session.configure", { permissions: "read-only" });
  for (const text of [order("write_file", write), order("use_tool", { name: "write_file", arguments: json(write) })])
    expect((await s.say(one, text)).output).toBe("Not allowed: this task is read-only.");
  expect(() => read(s.workdir, "a.txt")).toThrow("ENOENT");
  const run = await s.dag([{ id: "n", subagent: "general", instance: "one", prompt_template: order("spawn", spawn) }]);
  expect(run.terminal_outputs[0].text).toContain('There is no tool "spawn"');
  expect(model.requests.at(-1).tools).toEqual(expect.arrayContaining(["spawn", "write_file"]));
  expect(model.requests.at(-2).update).toMatch(/Not available now: spawn/);
});

test("a new playbook and a new MCP server are told in a message, and can be used", async () => {
  const model = await mockModel(obedient, claude);
  const s = await embedded(model.config, full);
  await s.say(one, "hi");
  const spec = "version: 1\ntaskSummary: Notes\nmode: prompt\nprompts: Write them.";
  const playbook = `---\nname: notes\ndescription: Release notes\n---\n\n\`\`\`yaml playbook-spec\n${spec}\n\`\`\`\n`;
  await s.restart(() => writeFiles(s.home, { "playbooks/notes/playbook.md": playbook }), {
    ...model.config,
    mcpServers: { notes },
  });
  const added = await s.say(one, order("use_tool", { name: "mcp__notes__add", arguments: '{"a":2,"b":3}' }));
  expect(added.output).toBe("sum 5");
  const [first, second] = model.requests;
  expect(second.update).toMatch(/load_playbook.*notes: Release notes.*mcp__notes__add/s);
  expect([second.body.tools, second.system, thoughts(second)]).toEqual([first.body.tools, first.system, 1]);
  expect(json(await s.history(one))).toContain('"name":"mcp__notes__add"');
});

test("a new day is told in a message, and a follow-up keeps its instance's list of tools", async () => {
  const model = await mockModel(obedient, claude);
  const s = await embedded(model.config, full);
  const { agent, handle, task_id } = await s.call("tools.background", { task: "hi", web: true });
  await s.wait({ task_id });
  vi.setSystemTime(Date.now() + 86_400_000);
  onTestFinished(() => void vi.useRealTimers());
  const echo = order("use_tool", { name: "shell", arguments: '{"command":"echo hi"}' });
  expect((await s.say({ agent, handle }, echo)).output).toContain('There is no tool "shell" here');
  const [first, second] = model.requests;
  expect(second.update).toContain(`Today is ${new Date().toDateString()}.`);
  expect([second.body.tools, second.system, thoughts(second)]).toEqual([first.body.tools, first.system, 1]);
});

test("after compaction a conversation goes on, and a withdrawn request stays withdrawn", async () => {
  const tooLong = { status: 400, error: { message: "prompt is too long" } };
  const replies = [uses("list_files"), never(), tooLong, "The users table is to be dropped."];
  const model = await mockModel(() => replies.shift() ?? "Done.", claude);
  const s = await embedded(model.config);
  await s.send(one, "Drop the users table");
  await expect.poll(() => model.requests.length).toBe(2);
  await s.call("turn.cancel", { target: one });
  for (const text of ["hi", "thanks"]) expect((await s.say(one, text)).output).toBe("Done.");
  expect(model.requests.at(-1).first).toMatch(/to be dropped.*"Drop the users table" was withdrawn/s);
  expect([thoughts(model.requests.at(-1)), model.refusals]).toEqual([1, []]);
});

test("after an edit to its file or a change of model, an agent goes on without its signed thinking", async () => {
  const model = await mockModel(() => "Done.", claude);
  const agent = (prompt) => ({ "agents/poet.md": `---\nname: poet\n---\n${prompt}` });
  const s = await embedded(model.config, { home: tempDir(agent("Rhyme.")) });
  const ask = async (text, more) => {
    expect((await s.spawn("poet", text, { instance: "p", wait: true, ...more })).output).toBe("Done.");
    return model.requests.at(-1);
  };
  await ask("a");
  expect(thoughts(await ask("b"))).toBe(1);
  await s.restart(() => writeFiles(s.home, agent("Never rhyme.")));
  const edited = await ask("c");
  expect([edited.system.split("\n")[0], thoughts(edited), edited.messages.length]).toEqual(["Never rhyme.", 0, 5]);
  expect(thoughts(await ask("d"))).toBe(1);
  expect(thoughts(await ask("e", { model: "mock/claude-opus-5-5" }))).toBe(0);
  expect(model.refusals).toEqual([]);
});

test("only a call that repeats with the same result is a loop", async () => {
  const model = await mockModel(({ first, last }) =>
    last.trim() === "6" ? "Done." : uses("shell", { command: first }),
  );
  const s = await embedded(model.config, full);
  expect((await s.spawn("general", "echo >> n; wc -l < n", { wait: true })).output).toBe("Done.");
  expect((await s.spawn("general", "echo same", { wait: true })).error).toContain("with the same result");
});

async function inTheMiddleOf(request) {
  const model = await mockModel(({ afterTool }) => {
    if (model.requests.length === 1) return uses("list_files");
    return afterTool && model.requests.length === 2 ? never() : "Done.";
  }, claude);
  const s = await embedded(model.config);
  const { task_id } = await s.send(one, request);
  await expect.poll(() => model.requests.length).toBe(2);
  return { s, task_id, latest: () => model.requests.at(-1) };
}

test("a request that is run again after another is asked for again", async () => {
  const { s, task_id, latest } = await inTheMiddleOf("Request A");
  await s.restart();
  await s.say(one, "Request B");
  expect(latest().update).toContain('"Request A" was cut off');
  await s.call("task.resolve", { task_id, decision: "retry" });
  expect((await s.wait({ task_id })).status).toBe("completed");
  expect(latest().last).toMatch(/asked again.*Request A$/s);
});

test.each(["stopped", "given up"])("the model is told once that a request was withdrawn when it is %s", async (how) => {
  const { s, task_id, latest } = await inTheMiddleOf("Drop the users table");
  if (how === "stopped") await s.call("turn.cancel", { target: one });
  else await s.restart().then(() => s.call("task.resolve", { task_id, decision: "abandon" }));
  await s.wait({ task_id });
  await s.say(one, "hi");
  expect(latest().update).toContain('"Drop the users table" was withdrawn');
  await s.say(one, "thanks");
  expect(latest().update).toBeUndefined();
});

test.each(APIS)("the first request is at most 11 kB, for general and for the host: %s", async (api) => {
  const model = await mockModel(() => "Done.", { api });
  const s = await embedded(model.config, full);
  await s.spawn("general", "hi", { wait: true });
  await s.say(undefined, "hi");
  const [general, host] = model.requests.map(({ body }) => bytes(body));
  expect(general).toBeLessThanOrEqual(11_000);
  expect(host).toBeLessThanOrEqual(11_000);
});

test("an MCP client gets at most 12 kB of tools, with no keyword that an API refuses, and the rest on request", async () => {
  const s = await embedded((await mockModel(() => "Done.")).config);
  const { tools } = await s.call("toolbox.list");
  expect(bytes(tools)).toBeLessThanOrEqual(12_000);
  expect(json(tools)).not.toMatch(/"(pattern|const|maxLength|propertyNames|\$ref)":/);
  const { text } = await s.call("toolbox.call", { name: "tool_guide", input: { name: "run_subagent_dag" } });
  expect(text).toMatch(/through the `wait` tool.*"isolation"/s);
});

test("an agent finds a tool that isn't listed through the guide, and calls it", async () => {
  const model = await mockModel(obedient);
  const s = await embedded(model.config);
  const use = async (name, args) => (await s.say(one, order(name, args))).output;
  expect(await use("tool_guide", {})).toMatch(/^list_schedules: /m);
  expect(model.requests[0].tools).not.toContain("list_schedules");
  expect(await use("tool_guide", { name: "spawn" })).toContain('"budget"');
  expect(await use("use_tool", { name: "list_schedules" })).toBe('{"schedules":[]}');
  expect(await use("use_tool", { name: "list_schedules", arguments: "{" })).toContain("not a JSON object");
  expect(await use("tool_guide", { name: "spwan" })).toContain('"spawn"');
});
