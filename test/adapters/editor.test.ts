import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { editor, text } from "../support/editor.ts";
import { read, tempDir } from "../support/files.ts";
import { CLI, echo, embedded, fn, latch, rookery, scripted, served, sessionApi } from "../support/hosts.ts";
import { png } from "../support/images.ts";
import { mockModel, never, uses } from "../support/model.ts";

const listening = { listen: { port: 0 } };

/** A model that calls the tool in "use NAME JSON", and otherwise says what it last heard. */
function obedient({ last, afterTool }) {
  const [, name, args] = (!afterTool && /use (\w+) (\{.*\})/.exec(last)) || [];
  return name ? uses(name, JSON.parse(args)) : `Heard: ${last}`;
}
const use = (name, args) => `use ${name} ${JSON.stringify(args)}`;

test("an editor prompts, is asked before edits, changes the mode, and loads the session again", async () => {
  const model = await mockModel(obedient);
  const { home, workdir, host } = await embedded(model.config, {
    ...listening,
    workdir: tempDir({ "a.txt": "one\n" }),
  });
  const asked = [];
  const choices = ["deny", "allow"];
  const zed = await editor(home, { answer: ({ toolCall }) => asked.push(toolCall) && choices.shift() });
  const notes = {
    name: "notes",
    command: "node",
    args: [join(import.meta.dirname, "../support/mcp-server.mjs"), "stdio"],
    env: [],
  };
  const chat = await zed.open(workdir, [notes]);

  const context = { type: "resource", resource: { uri: "file:///project/a%20b.txt", text: "unsaved words" } };
  expect(await chat.prompt([...text("Look at "), context])).toMatchObject({ stopReason: "end_turn" });
  expect(chat.said()).toBe(
    'Heard: Look at /project/a b.txt\n\n<context of="/project/a b.txt">\nunsaved words\n</context>',
  );
  expect(chat.updates("available_commands_update")[0].availableCommands).toContainEqual(
    expect.objectContaining({ name: "spawn", input: { hint: "AGENT TASK" } }),
  );

  const edit = use("edit_file", { path: "a.txt", old_text: "one", new_text: "two" });
  await chat.prompt(edit);
  expect(read(workdir, "a.txt")).toBe("one\n");
  await chat.prompt(edit);
  expect(read(workdir, "a.txt")).toBe("two\n");
  const diff = { type: "diff", path: join(workdir, "a.txt"), oldText: "one\n", newText: "two\n" };
  expect(asked[1]).toMatchObject({ kind: "edit", content: [diff], toolCallId: chat.cards()[1].toolCallId });
  expect(chat.cards()).toMatchObject([{ status: "failed" }, { status: "completed", content: [diff] }]);

  await chat.request("session/set_mode", { modeId: "full" });
  await chat.prompt(use("mcp__notes__add", { a: 2, b: 3 }));
  expect(chat.said()).toMatch(/Heard: sum 5$/);
  await chat.prompt("/permissions read-only");
  await expect.poll(() => chat.updates("current_mode_update").at(-1).currentModeId).toBe("read-only");
  const data = png().toString("base64");
  await chat.prompt([{ type: "image", mimeType: "image/png", data }]);
  expect(JSON.stringify(model.requests.at(-1).messages.at(-1))).toContain(`data:image/png;base64,${data}`);

  await expect(chat.prompt(" ")).rejects.toThrow("must not be empty");
  await expect(chat.prompt([{ type: "audio", mimeType: "audio/wav", data: "" }])).rejects.toThrow('is "audio/wav"');
  await expect(chat.request("session/set_mode", { modeId: "ful" })).rejects.toThrow('Did you mean "full"?');
  await expect(zed.session("none").request("session/load", { cwd: workdir, mcpServers: [] })).rejects.toMatchObject({
    code: -32002,
  });
  await expect(zed.open("relative")).rejects.toThrow("absolute");

  await host().call("turn.send", { session_id: chat.id, content: "from the panel" });
  await expect.poll(() => chat.said()).toMatch(/Heard: from the panel$/);
  expect(chat.said("user_message_chunk")).toBe("from the panel");
  expect(await zed.quit()).toEqual([0, null]);

  const later = await editor(home);
  const again = later.session(chat.id);
  expect((await later.agent.request("session/list", { cwd: workdir })).sessions[0].sessionId).toBe(chat.id);
  await expect(again.request("session/load", { cwd: home, mcpServers: [] })).rejects.toThrow("works in");
  const { modes } = await again.request("session/load", { cwd: workdir, mcpServers: [] });
  expect(modes.currentModeId).toBe("read-only");
  expect(again.said()).toBe(chat.said());
  expect(again.cards().map(({ status }) => status)).toEqual(["failed", "completed", "completed"]);
  await again.request("session/delete");
  await expect(host().call("session.resume", { session_id: chat.id })).rejects.toThrow("no session");
});

test("a prompt stays open for its background work, shows it, and can be steered and cancelled", async () => {
  const [gate, thinking] = [latch(), latch()];
  const model = await mockModel(async (request) => {
    if (request.last === "think") await thinking;
    return request.last === "fail" ? { error: { message: "bad request" }, status: 400 } : obedient(request);
  });
  const agents = [echo, fn("slow", () => gate.then(() => "the finding")), fn("stuck", never)];
  const { home, workdir, host } = await embedded({ ...model.config, agents }, listening);
  let withdrawn;
  const zed = await editor(home, {
    can: { subagents: {}, elicitation: { form: {} } },
    answer({ requestedSchema }, signal) {
      if (requestedSchema) return { action: "accept", content: { answer: requestedSchema.properties.answer.enum[0] } };
      withdrawn = signal;
      return never();
    },
  });
  const chat = await zed.open(workdir);
  const s = sessionApi(host().call, chat.id);
  const card = (title) => chat.cards().findLast((each) => each.title.startsWith(title));

  expect(await chat.steer("too early")).toBe("promptRequired");
  const thought = chat.prompt("think");
  await expect.poll(() => model.requests.length).toBe(1);
  expect(await chat.steer("mid-turn")).toBe("injected");
  thinking.open();
  await thought;
  expect((await s.messages()).find((row) => row.steer)).toMatchObject({ text: "mid-turn", receipt: "read" });

  const spawning = chat.prompt(use("spawn", { subagent: "slow", prompt_template: "look" }));
  await expect.poll(() => chat.said()).toContain("record_dir");
  expect(await chat.steer("while it waits")).toBe("injected");
  await expect.poll(() => chat.said()).toContain("Heard: while it waits");
  expect(card("slow:").status).toBe("in_progress");
  gate.open();
  expect(await spawning).toMatchObject({ stopReason: "end_turn" });
  expect(chat.said()).toContain("> the finding");
  const [{ sessionId }, result] = card("slow:").content;
  expect(result.content.text).toBe("```\nthe finding\n```");
  expect(zed.session(sessionId).said()).toBe("the finding");
  expect(chat.updates("subagent_update").map(({ state }) => state.state)).toEqual(["running", "idle"]);

  const nodes = ["a", "b"].map((id) => ({ id, subagent: "echo", prompt_template: id }));
  await chat.prompt(use("run_subagent_dag", { task_summary: "Pair", nodes, confirm: true }));
  expect(card("Pair").content[0].content.text).toContain("completed: 2 of 2");
  expect(chat.updates("plan").at(-1).entries).toMatchObject([{ status: "completed" }, { status: "completed" }]);

  const write = use("write_file", { path: "x.txt", content: "x" });
  const { task_id } = await s.spawn("general", write, { instance: "w" });
  const [{ approval_id }] = await s.approvals();
  await expect.poll(() => withdrawn).toBeDefined();
  await s.call("approval.respond", { approval_id, choice: "allow" });
  await s.wait({ task_id });
  await expect.poll(() => [withdrawn.aborted, card("general/w: Create x.txt").status]).toEqual([true, "completed"]);

  const theirs = await s.spawn("stuck", "the user's own");
  const cancelled = chat.prompt(use("spawn", { subagent: "stuck", prompt_template: "forever" }));
  await expect.poll(() => card("stuck: forever")?.content).toBeDefined();
  await chat.cancel();
  expect(await cancelled).toMatchObject({ stopReason: "cancelled" });
  expect(card("stuck: forever").status).toBe("failed");
  expect((await s.call("tasks.list", { id: theirs.task_id })).tasks[0].status).toBe("running");
  await zed.session(card("stuck: the user's own").content[0].sessionId).cancel();
  expect((await s.wait(theirs)).status).toBe("cancelled");

  await s.say(undefined, "take the handoff");
  await expect(chat.prompt("fail")).rejects.toThrow("bad request");
});

test("after a crash the editor starts a host, says what was cut off, and goes on with its own keys", async () => {
  const model = await mockModel((request) => (request.last === "hang" ? never() : "back"), {
    provider: { apiKeyEnv: "EDITOR_KEY" },
  });
  const { home, workdir, pid } = await served(model.config);
  onTestFinished(() => rookery(["stop"], { home }));
  const chat = await (await editor(home, { env: { EDITOR_KEY: "the-editors-own-key" } })).open(workdir);
  const cutOff = chat.prompt("hang");
  await expect.poll(() => model.requests.length).toBe(1);
  process.kill(pid(), "SIGKILL");
  await expect(cutOff).rejects.toThrow("never sent again unasked");
  expect(await chat.prompt("again")).toMatchObject({ stopReason: "end_turn" });
  expect(chat.said()).toBe("back");
});

test("Rookery runs, steers and restrains another Rookery", async () => {
  const inner = await embedded({ agents: [scripted("acp", [], { readOnly: false })], defaultAgent: "acp" }, listening);
  const row = { name: "inner", kind: "acp", command: process.execPath, args: [CLI, "acp"] };
  const agents = [
    { ...row, env: { ROOKERY_HOME: inner.home } },
    { ...row, name: "homeless" },
  ];
  const s = await embedded({ agents }, listening);
  const target = { agent: "inner", handle: "r" };

  const holding = await s.send(target, "hold");
  await s.speaking(target);
  expect((await s.steer(target, "turn left")).status).toBe("injected");
  expect((await s.wait(holding)).output).toContain("[steered: turn left]");
  expect((await s.history(target)).find((each) => each.steer).receipt).toBe("delivered");

  const writing = await s.send(target, `write ${join(s.workdir, "x.txt")}`);
  const [request] = await s.approvals();
  expect(request).toMatchObject({ kind: "edit", command: join(s.workdir, "x.txt") });
  expect(existsSync(join(s.workdir, "x.txt"))).toBe(false);
  await s.call("approval.respond", { approval_id: request.approval_id, choice: "allow" });
  await s.wait(writing);
  expect(read(s.workdir, "x.txt")).toBe("line\n");

  await s.say(target, "/permissions full");
  const [{ id }] = (await inner.host().call("session.list", { workdir: s.workdir })).sessions;
  expect((await inner.call("session.resume", { session_key: id })).info.permissions).toBe("ask");
  expect((await s.say({ agent: "homeless", handle: "h" }, "hello")).error).toContain("needs a home of its own");
});
