import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { gitRepo, read } from "../../support/files.ts";
import { echo, embedded, latch } from "../../support/hosts.ts";
import { call, calls, mockModel, never, uses } from "../../support/model.ts";
import { confirm } from "../../support/scripts.ts";

describe("research", () => {
  test("nests, shows each new child the ledger, and returns a summary with a manifest", async () => {
    const model = await mockModel(({ first, messages, last }) => {
      const step = messages.filter(({ role }) => role === "assistant").length;
      const answers = {
        Survey: [
          uses("research", { task: "Parser: how?" }),
          uses("research", { task: "Docs: what?", depth: "quick" }),
          "All surveyed.",
        ],
        Parser: [
          calls(call("read_file", { path: "src/api.js" }), call("read_file", { path: "absent.js" })),
          uses("write_artifact", { name: "notes.md", content: "long notes" }),
          "It returns its input.",
        ],
        Docs: [uses("read_file", { path: /Answer: (.*)/.exec(first)?.[1] }), `A sibling said: ${last}`],
      };
      return answers[/\w+/.exec(first)[0]][step];
    });
    const models = { ...model.config.models, research: "mock/reader" };
    const s = await embedded({ ...model.config, models }, { workdir: gitRepo(), session: { permissions: "full" } });
    const report = await s.call("tools.research", { task: "Survey it", depth: "deep" });
    expect(report).toMatchObject({ output: "All surveyed.", artifacts: [{ bytes: 10 }] });
    expect(read(report.artifacts[0].path)).toBe("long notes");

    const [survey, parser, docs] = ["Survey", "Parser", "Docs"].map((word) =>
      model.requests.findLast(({ first }) => first.startsWith(word)),
    );
    expect(docs.first).toMatch(/- active: "Survey it"\n- done: "Parser: how\?"\n {2}Read: src\/api.js\n/);
    expect(survey.all).toMatch(/notes.md.*A sibling said: 1\\tIt returns its input/s);
    const reading = ["read_file", "list_files", "grep", "git_read", "write_artifact"];
    expect([parser.tools, docs.tools]).toEqual([
      [...reading, "research", "use_tool"],
      [...reading, "use_tool"],
    ]);
    expect([parser.system.includes("write_artifact"), docs.system.includes("write_artifact")]).toEqual([true, false]);
    expect(new Set(model.requests.map(({ model }) => model))).toEqual(new Set(["reader"]));
  });

  test("several of the host's run at once, share a ledger that ends with its turn, and wake nobody", async () => {
    const both = latch();
    const model = await mockModel(({ isHost, afterTool, first, last }) => {
      if (isHost)
        return afterTool ? last : calls(...last.split(" ").map((task) => call("research", { task, depth: "quick" })));
      if (first.startsWith("two")) both.open();
      return both.then(() => `found ${first.slice(0, 3)}`);
    });
    const s = await embedded(model.config);
    expect((await s.say(undefined, "one two")).output).toMatch(/found one.*found two|found two.*found one/s);
    await s.say(undefined, "new");
    const prompts = model.requests.filter(({ isHost }) => !isHost).map(({ first }) => first);
    expect(prompts.sort()).toEqual(["new", "one", expect.stringContaining('- active: "one"')]);
    expect(model.requests.some(({ all }) => all.includes("<inbox>"))).toBe(false);
  });

  test("nesting ends at the depth limit, completes with one slot, and a restart gets the same children back", async () => {
    let held = true;
    const model = await mockModel(({ tools, afterTool, all }) => {
      if (!tools.includes("research")) return held ? never() : "bottom";
      return afterTool && all.includes("bottom") ? "up from the bottom" : uses("research", { task: "more" });
    });
    const s = await embedded({ ...model.config, limits: { depth: 3, concurrency: 1 } });
    const started = await s.call("tools.background", { task: "dig" });
    await expect.poll(() => model.requests.length).toBe(3);
    await s.restart(() => {
      held = false;
    });
    expect((await s.wait(started)).output).toContain("up from the bottom");
    expect((await s.call("subagents.instances")).instances.length).toBe(3);
  });
});

test("research and investigate reach the web only with leave, and get no tool that changes things", async () => {
  const site = createServer((_, response) => response.end("Version 7")).listen(0, "127.0.0.1");
  onTestFinished(() => void site.close());
  await once(site, "listening");
  const url = `http://127.0.0.1:${site.address().port}/`;
  const model = await mockModel(({ first, afterTool, last }) => {
    if (first.startsWith("Split")) return JSON.stringify({ angles: [..."ab"].map((title) => ({ title, brief: "b" })) });
    if (first.startsWith("Answer")) return /^- (.*)/m.exec(first)[1];
    if (last === "Thanks") return "ok";
    return afterTool ? JSON.stringify({ facts: [{ fact: last, source: "site" }] }) : uses("web_fetch", { url });
  });
  const s = await embedded(model.config);
  const started = await s.call("tools.background", { task: "Which version?", web: true });
  const [{ approval_id, command }] = await s.approvals();
  await s.call("approval.respond", { approval_id, choice: "allow" });
  expect([command, (await s.wait(started)).output]).toEqual([url, expect.stringContaining("Version 7")]);
  await s.wait(await s.call("tools.send_message", { session_id: started.session_id, message: "Thanks" }));
  expect(new Set(model.requests.map(({ tools }) => tools.join(" ")))).toEqual(
    new Set(["read_file list_files grep git_read write_artifact web_fetch web_search research use_tool"]),
  );

  const args = { question: "Which version?", breadth: "focused" };
  const { run_id } = await s.call("tools.workflow", {
    name: "investigate",
    args,
    allowedTools: ["WebFetch"],
    wait: false,
  });
  await confirm(s);
  expect((await s.call("workflow.wait", { run_id })).run.result).toBe("Version 7 (site)");
  expect(model.requests.findLast(({ afterTool }) => afterTool).tools).toEqual(["web_fetch", "use_tool"]);

  await s.call("session.configure", { permissions: "read-only" });
  await expect(s.call("tools.research", { task: "?", web: true })).rejects.toThrow("reaches no network");
});

describe("background agents", () => {
  test("the host starts one, watches and redirects it, and is woken with its result", async () => {
    const redirected = latch();
    let session_id;
    const model = await mockModel(({ isHost, afterTool, last }) => {
      if (!isHost) return last === "Look around" ? redirected.then(() => uses("list_files")) : `Heard: ${last}`;
      session_id ??= /"session_id":"(.*?)"/.exec(last)?.[1];
      if (afterTool || last.includes("<inbox>")) return last;
      if (last === "start") return uses("background", { task: "Look around" });
      return last === "look"
        ? uses("read_session", { session_id })
        : uses("send_message", { session_id, message: last });
    });
    const s = await embedded(model.config);
    const ask = async (text) => JSON.parse((await s.say(undefined, text)).output);
    await ask("start");
    await expect.poll(() => model.requests.length).toBe(3);
    expect(await ask("look")).toMatchObject({ status: "running", messages: [{ role: "user", text: "Look around" }] });
    expect(await ask("only tests")).toMatchObject({ delivery: "steered", task_id: session_id });
    redirected.open();
    await expect.poll(async () => (await s.messages()).at(-1).text).toMatch(/<inbox>.*Heard:.*only tests/s);
  });

  test("a message to an idle one is a new turn, as read-only as the first; its transcript comes in pages", async () => {
    const model = await mockModel(({ last }) => `re ${last}`);
    const s = await embedded(model.config, { session: { permissions: "full" } });
    const { session_id, agent, handle, task_id } = await s.call("tools.background", { task: "a" });
    await s.wait({ task_id });
    const sent = await s.call("tools.send_message", { session_id: `${agent}/${handle}`, message: "b" });
    expect([sent.delivery, (await s.wait(sent)).output]).toEqual(["queued", "re b"]);
    expect(model.requests[1].tools).toEqual(model.requests[0].tools);
    const latest = await s.call("tools.read_session", { session_id, limit: 3 });
    const first = await s.call("tools.read_session", { session_id, before: latest.earlier });
    expect([first, latest].map(({ messages }) => messages.map(({ text }) => text))).toEqual([
      ["a"],
      ["re a", "b", "re b"],
    ]);
    expect(first.earlier).toBeUndefined();
  });

  test("cancel_agent stops it and what it started, and the host isn't told twice", async () => {
    const model = await mockModel(({ isHost, afterTool, first, last, all }) => {
      if (!isHost) return first === "outer" ? uses("research", { task: "inner" }) : never();
      if (afterTool) return last;
      if (last === "start") return uses("background", { task: "outer" });
      return last === "stop" ? uses("cancel_agent", { session_id: /"session_id":"(.*?)"/.exec(all)[1] }) : "ok";
    });
    const s = await embedded(model.config);
    await s.say(undefined, "start");
    await expect.poll(() => model.requests.length).toBe(4);
    expect((await s.say(undefined, "stop")).output).toContain('"status":"cancelled"');
    await s.say(undefined, "and now?", { busy: "queue" });
    expect(model.requests.some(({ all }) => all.includes("<inbox>"))).toBe(false);
    expect((await s.call("subagents.instances")).instances.map(({ status }) => status)).toEqual([
      "cancelled",
      "cancelled",
    ]);
  });

  test("a sub-agent reaches only its own work, and a wrong address names the right ones", async () => {
    const model = await mockModel(({ first, afterTool, last }) => {
      if (first === "secret") return never();
      return afterTool
        ? last
        : uses(first, { session_id: "general/other", message: first === "send_message" ? "x" : undefined });
    });
    const s = await embedded({ ...model.config, agents: [echo] });
    await s.spawn("general", "secret", { instance: "other" });
    for (const tool of ["read_session", "send_message", "cancel_agent"])
      expect((await s.spawn("general", tool, { wait: true })).output).toContain("not this agent's own work");
    await expect(s.call("tools.cancel_agent", { session_id: "general/othr" })).rejects.toThrow('mean "general/other"');
    const { task_id: session_id } = await s.spawn("echo", "hi", { wait: true });
    await expect(s.call("tools.send_message", { session_id, message: "x" })).rejects.toThrow("stateless");
    expect(await s.call("tools.cancel_agent", { session_id })).toEqual({ cancelled: [], status: "completed" });
  });
});
