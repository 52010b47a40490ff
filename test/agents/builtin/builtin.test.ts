import { chmodSync, existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, gitRepo, lines, read, tempDir, writeFiles } from "../../support/files.ts";
import { embedded, isAlive } from "../../support/hosts.ts";
import { png } from "../../support/images.ts";
import { call, calls, listen, mockModel, spyOn, uses } from "../../support/model.ts";

const one = { agent: "general", handle: "one" };
const failure = (status, message = "no", more = {}) => ({ error: { message }, status, ...more });

/** A model that makes the tool call which its prompt holds, and replies with the result. */
async function toolUser(options = {}, config = {}) {
  const model = await mockModel(({ afterTool, last }) => (afterTool ? last : uses(...JSON.parse(last))));
  const s = await embedded({ ...model.config, ...config }, options);
  const start = (name, args = {}) => s.send(one, JSON.stringify([name, args]));
  const answer = async (choice, feedback) => {
    const [request] = await s.approvals();
    await s.call("approval.respond", { approval_id: request.approval_id, choice, feedback });
    return request;
  };
  return { ...s, model, start, answer, use: async (name, args) => (await s.wait(await start(name, args))).output };
}

test("reading tools work, and stay in the workdir", async () => {
  const workdir = gitRepo();
  symlinkSync(tempDir({ secret: "TODO hidden" }), join(workdir, "link"));
  writeFiles(workdir, { "README.md": "\ufeff# Changed\r\nmore\r\n", "home/config.json": "// TODO hidden" });
  const { use } = await toolUser({ workdir, home: join(workdir, "home"), session: { permissions: "read-only" } });
  expect(await use("read_file", { path: "README.md", limit: 1 })).toBe("1\t# Changed\n[More from offset 2]");
  expect(await use("list_files")).toBe("README.md\nsrc/api.js");
  expect(await use("grep", { pattern: "todo", ignore_case: true, glob: "**" })).toBe(
    "src/api.js:2:  // TODO: reject empty text\n",
  );
  expect(await use("git_read", { command: "diff" })).toContain("-# Sample");
  expect(await use("git_read", { command: "log" })).toContain("Start");
  for (const path of ["../x", "link/secret", "home/config.json"]) {
    for (const tool of ["read_file", "list_files"])
      expect(await use(tool, { path })).toContain("outside the working directory");
  }
  expect(await use("git_read", { command: "diff", revision: "--output=x" })).toContain("revision: must be");
  expect(await use("write_file", { path: "x", content: "" })).toBe("Not allowed: this task is read-only.");
  expect(read(await use("write_artifact", { name: "notes.md", content: "bulky" }))).toBe("bulky");
  expect(await use("write_artifact", { name: "../out.md", content: "" })).toContain("name: use");
});

test("git_read runs none of the repository's own programs", async () => {
  const workdir = gitRepo({ "a.txt": "1\n", ".gitattributes": "*.txt filter=own diff=own\n" });
  const marker = join(tempDir(), "ran");
  const program = join(writeFiles(tempDir(), { hook: `#!/bin/sh\ntouch ${marker}\ncat\n` }), "hook");
  chmodSync(program, 0o755);
  for (const key of ["core.fsmonitor", "filter.own.clean", "diff.own.textconv", "diff.external"])
    git(workdir, "config", key, program);
  writeFiles(workdir, { "a.txt": "2\n" });
  const { use } = await toolUser({ workdir });
  expect([
    await use("git_read", { command: "status" }),
    await use("git_read", { command: "diff" }),
    await use("git_read", { command: "show" }),
  ]).toEqual([" M a.txt", "+2", "+1"].map((part) => expect.stringContaining(part)));
  expect(existsSync(marker)).toBe(false);
});

test("in ask mode an edit waits with its diff; allow_session covers later edits, but not guarded ones", async () => {
  const s = await toolUser({ workdir: tempDir({ "a.txt": "\ufeffone\r\ntwo\r\n" }) });
  symlinkSync(join(tempDir(), "not-yet"), join(s.workdir, "dangling"));
  let turn = await s.start("edit_file", { path: "a.txt", old_text: "one\ntwo", new_text: "$&\n2" });
  expect((await s.answer("deny", "not like that")).diff).toContain("-two");
  expect((await s.wait(turn)).output).toBe("The user denied this. They said: not like that");
  turn = await s.start("edit_file", { path: "a.txt", old_text: "one\ntwo", new_text: "$&\n2" });
  await s.answer("allow_session");
  await s.wait(turn);
  expect(read(s.workdir, "a.txt")).toBe("\ufeff$&\r\n2\r\n");
  expect(await s.use("write_file", { path: "new/b.txt", content: "b" })).toBe("Created new/b.txt.");
  expect(await s.use("write_file", { path: "dangling", content: "b" })).toContain("outside the working directory");
  await s.start("write_file", { path: "sub/.Git/hooks/pre-commit", content: "x" });
  await s.answer("deny_stop");
  expect(existsSync(join(s.workdir, "sub"))).toBe(false);
});

test("an approved edit is not applied over a change made meanwhile", async () => {
  const s = await toolUser({ workdir: tempDir({ "a.txt": "old" }) });
  const turn = await s.start("write_file", { path: "a.txt", content: "agent's" });
  await s.approvals();
  writeFiles(s.workdir, { "a.txt": "user's" });
  await s.answer("allow");
  expect([(await s.wait(turn)).output, read(s.workdir, "a.txt")]).toEqual([
    expect.stringContaining("changed by someone else"),
    "user's",
  ]);
});

test("the shell asks unless that exact command is allowed, hides keys, cuts long output and leaves nothing running", async () => {
  const env = { SOME_API_KEY: "sk-0123456789abcdef" };
  const s = await toolUser(
    { workdir: tempDir({ ".env": env.SOME_API_KEY }), env, session: { permissions: "edit" } },
    { allow: { commands: ["seq 20000"] } },
  );
  const long = await s.use("shell", { command: "seq 20000" });
  expect([long.length < 30_000, lines(/are in (\S+)\]/.exec(long)[1]).length]).toEqual([true, 20_000]);
  const turn = await s.start("shell", { command: "seq 20000; cat .env" });
  await s.answer("deny");
  await s.wait(turn);
  await s.call("session.configure", { permissions: "full" });
  expect(await s.use("shell", { command: 'echo "[$SOME_API_KEY]"; cat .env; exit 3' })).toBe(
    "[]\n[secret]\n[Exit code 3]",
  );
  expect(await s.use("shell", { command: "sleep 600", timeout_seconds: 0.1 })).toBe("[Stopped after 0.1 s]");
  expect(isAlive(await s.use("shell", { command: "setsid sleep 600 & echo $!" }))).toBe(false);
  expect(read(s.home, "sessions", s.id, "journal.jsonl")).not.toContain(env.SOME_API_KEY);
});

test("web_fetch returns text, and asks again before it follows a redirect to another site", async () => {
  const other = await listen((_request, response) =>
    response.setHeader("content-type", "text/html").end("<script>x()</script><p>Hello <b>there</b></p>"),
  );
  const first = await listen((_request, response) => response.writeHead(302, { location: `${other}/page` }).end());
  const s = await toolUser({}, { allow: { hosts: [new URL(first).host] } });
  const turn = await s.start("web_fetch", { url: first });
  expect((await s.answer("allow")).command).toBe(`${other}/page`);
  expect((await s.wait(turn)).output).toBe("Hello there");
  expect(await s.use("web_fetch", { url: "file:///x" })).toContain("url: Invalid");
});

test("a grandchild's request reaches the user with its name, and no child gets more than its parent", async () => {
  const model = await mockModel(({ afterTool, last, first }) => {
    if (afterTool) return last;
    if (first === "grand") return uses("shell", { command: "echo hi" });
    return uses("spawn", {
      subagent: "general",
      prompt_template: first === "child" ? "grand" : "child",
      instance: `${first}2`,
      wait: true,
      permissions: first === "widen" ? "full" : undefined,
    });
  });
  const s = await embedded(model.config);
  const turn = await s.send(undefined, "go");
  expect(await s.approvals()).toMatchObject([
    { command: "echo hi", origin: { kind: "subagent", name: "general/child2" } },
  ]);
  await s.call("turn.cancel");
  expect([(await s.wait(turn)).status, (await s.call("approval.pending")).requests]).toEqual(["cancelled", []]);
  expect((await s.spawn("general", "widen", { wait: true })).output).toContain('"full" is wider than "ask"');
  await s.call("subagents.instance.forget", { agent: "general", handle: "child2" });
  expect((await s.spawn("general", "child", { wait: true, permissions: "read-only" })).output).toContain(
    "There is no tool",
  );
});

test("eight of ten workers get 429 and one says nothing: back-off as told, and true counts", async () => {
  const model = await mockModel(({ first }) => {
    const tries = model.requests.filter((request) => request.first === first).length;
    return Number(first) < 8 && tries === 1
      ? failure(429, "slow down", { retryAfter: 1 })
      : first === "9"
        ? ""
        : "fine";
  });
  const s = await embedded(model.config);
  const events = await s.events();
  const run = await s.dag(
    Array.from({ length: 10 }, (_, i) => ({ id: `n${i}`, subagent: "general", prompt_template: `${i}` })),
  );
  expect(run.summary).toMatchObject({ completed: 9, failed: 1 });
  expect(
    events.filter(({ payload }) => /HTTP 429.*again in 1\.\d s/.test(payload.text ?? "")).length,
  ).toBeGreaterThanOrEqual(8);
});

test.each([
  [{ content: "half", finishReason: "length" }, "output limit"],
  [{ content: "no", finishReason: "content_filter" }, "refused"],
  [failure(401, "bad key"), "HTTP 401: bad key"],
  [failure(429, "come back tomorrow", { retryAfter: 86_400 }), "come back tomorrow"],
])("%j fails the task at once", async (response, reason) => {
  const model = await mockModel(() => response);
  const s = await embedded(model.config);
  expect(await s.say(one, "x")).toMatchObject({ status: "failed", error: expect.stringContaining(reason) });
  expect(model.requests).toHaveLength(1);
});

test("a stream that breaks off is asked for again, and its half is not the answer", async () => {
  const model = await mockModel(() => "the whole answer");
  model.server.prependFixture({
    match: { userMessage: "x", sequenceIndex: 0 },
    response: { content: "a reply that breaks" },
    chunkSize: 2,
    latency: 5,
    truncateAfterChunks: 3,
  });
  const s = await embedded(model.config);
  expect((await s.say(one, "x")).output).toBe("the whole answer");
});

test("a model that repeats one call is stopped, and garbled arguments are told to it", async () => {
  const model = await mockModel(({ first, afterTool, last }) =>
    first === "loop" ? uses("list_files") : afterTool ? last : calls({ name: "grep", arguments: "[1]" }),
  );
  const s = await embedded(model.config);
  expect((await s.spawn("general", "loop", { wait: true })).error).toContain("limits.repeatedCalls is 3");
  expect((await s.spawn("general", "garble", { wait: true })).output).toBe("The arguments were not a JSON object.");
});

test("after a cancel inside a tool's arguments, and between two calls, calls and results still pair up", async () => {
  const shell = (command) => call("shell", { command });
  const model = await mockModel(({ last }) =>
    last.endsWith("two") ? calls(shell("sleep 600"), shell("touch second")) : "ok",
  );
  model.server.prependFixture({
    match: { userMessage: "slow", sequenceIndex: 0 },
    response: { content: "Let me see", ...calls(shell("x".repeat(5000))) },
    chunkSize: 10,
    latency: 20,
  });
  const s = await embedded(model.config, { session: { permissions: "full" } });
  await s.send(one, "slow");
  await s.speaking(one);
  await s.call("turn.cancel", { target: one });
  await s.send(one, "two");
  await expect.poll(async () => (await s.call("subagents.instances")).instances[0].step).toBe("shell");
  await s.call("turn.cancel", { target: one });
  await s.say(one, "go on");
  const { messages } = model.requests.at(-1);
  expect(messages.map(({ role }) => role)).toEqual(["user", "user", "assistant", "tool", "tool", "user"]);
  expect(messages.slice(3, 5).map((message) => message.tool_call_id)).toEqual(
    messages[2].tool_calls.map(({ id }) => id),
  );
  expect(existsSync(join(s.workdir, "second"))).toBe(false);
});

test("a key in the environment is enough; Anthropic is asked to cache, and gets its thinking, images and effort", async () => {
  const thought = { reasoning: "hmm", reasoningSignature: "SIGNED", usage: { input_tokens: 7, output_tokens: 3 } };
  const model = await mockModel(({ afterTool }) =>
    afterTool ? { content: "ok", usage: thought.usage } : { ...uses("list_files"), ...thought },
  );
  const spy = await spyOn(model);
  const s = await embedded(
    {},
    {
      workdir: tempDir({ "a.png": png() }),
      env: { ANTHROPIC_API_KEY: "sk-test-0123456789", ANTHROPIC_BASE_URL: spy.url },
    },
  );
  await s.call("session.set_mode", { mode: "low" });
  expect((await s.say(undefined, "look", { media: ["a.png"] })).usage).toMatchObject({
    input_tokens: 14,
    output_tokens: 6,
  });
  const { system, messages, headers, output_config } = spy.bodies[1];
  expect([system[0].cache_control, messages.at(-1).content.at(-1).cache_control]).toEqual([
    { type: "ephemeral" },
    { type: "ephemeral" },
  ]);
  expect(messages.map(({ content }) => content[0])).toMatchObject([
    { type: "image" },
    { type: "thinking", signature: "SIGNED" },
    { type: "tool_result" },
  ]);
  expect([headers["x-api-key"], output_config.effort]).toEqual(["sk-test-0123456789", "low"]);
  expect((await s.call("models.list")).models).toMatchObject([
    { provider: "anthropic", ready: true, roles: ["default", "workflow", "research"] },
  ]);
});

test("a model that isn't configured goes through the aliases, or falls back with a notice", async () => {
  const model = await mockModel(({ model }) => model);
  const s = await embedded({ ...model.config, models: { ...model.config.models, aliases: { cheap: "mock/small" } } });
  expect((await s.spawn("general", "x", { model: "cheap", wait: true })).output).toBe("small");
  const node = { id: "a", subagent: "general", prompt_template: "x", model: "gpt-4o", instance: "one" };
  expect((await s.dag([node])).terminal_outputs).toMatchObject([{ text: "test-model" }]);
  expect((await s.history(one)).at(-1).notices[0]).toMatch(/needs OPENAI_API_KEY.*Using mock\/test-model/);
});
