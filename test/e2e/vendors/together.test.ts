import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { uses } from "../../support/model.ts";
import { agentsPath, hostWith, VENDORS } from "./support.ts";

test("one DAG mixes three vendors, and each node's model and mode come from its agent's own menus", async () => {
  const s = await hostWith(["claude", "codex", "gemini"]);
  const { claude, codex, gemini } = s.models;
  claude.will("apples");
  codex.will("pears");
  gemini.will("a fruit salad");
  const run = await s.dag([
    { id: "a", subagent: "claude", prompt_template: "Name a fruit.", model: "haiku" },
    { id: "b", subagent: "codex", prompt_template: "Name another.", model: "gpt-5.6-sol" },
    {
      id: "mix",
      subagent: "gemini",
      prompt_template: "Mix {{ a.output }} and {{ b.output }}.",
      depends_on: ["a", "b"],
    },
  ]);
  expect(run).toMatchObject({ status: "completed", terminal_outputs: [{ node: "mix", text: "a fruit salad" }] });
  expect(gemini.seen.at(-1).last).toMatch(/Mix [\s\S]*apples[\s\S]*pears/);
  expect([claude.seen.at(-1).model, codex.seen.at(-1).model]).toEqual([
    expect.stringContaining("haiku"),
    "gpt-5.6-sol",
  ]);
  const mix = { agent: "gemini", handle: "mix" };
  await expect(s.call("subagents.instance.set_mode", { ...mix, mode: "yolo" })).rejects.toMatchObject({ code: -32011 });
  await s.call("subagents.instance.set_mode", { ...mix, mode: "plan" });
  await s.say(mix, "Go on.");
  expect(gemini.seen.map(({ tools }) => tools.includes("exit_plan_mode"))).toEqual([false, true]);
});

test("Claude is the host with no config, spawns Codex through MCP, and gets its result, waiting or woken", async () => {
  const s = await hostWith(["claude", "codex"], { withoutKeys: true });
  const { claude, codex } = s.models;
  const spawn = (more) => VENDORS.claude.delegate({ subagent: "codex", prompt_template: "Count the files.", ...more });
  codex.will("seventeen files", "eighteen files");
  claude.will(spawn({ wait: true }), ({ last }) => `Codex said: ${last}`);
  expect((await s.say(undefined, "Ask Codex.")).output).toContain("seventeen files");
  expect(codex.seen[0].last).toContain("Count the files.");
  claude.will(spawn({}), "Started.", ({ last }) => `Woken by: ${last}`);
  await s.say(undefined, "Ask again, in the background.");
  await expect.poll(async () => JSON.stringify(await s.messages())).toMatch(/Woken by:.*eighteen files/);
});

test("Codex's own sandbox stops a write that it doesn't ask about", async () => {
  const s = await hostWith(["codex"], { lax: true });
  s.models.codex.will(uses("exec_command", { cmd: "touch unasked" }));
  expect((await s.spawn("codex", "Write.", { wait: true })).status).toBe("completed");
  expect(s.models.codex.seen).toHaveLength(2);
  expect(existsSync(join(s.workdir, "unasked"))).toBe(false);
});

test("in a folder that it doesn't trust, Gemini works, and the host says why it can't delegate", async () => {
  const s = await hostWith(["gemini"], { config: { defaultAgent: "gemini" }, unset: ["GEMINI_CLI_TRUST_WORKSPACE"] });
  const events = await s.events();
  expect((await s.say(undefined, "Hello.")).output).toBe("done");
  await expect.poll(() => JSON.stringify(events)).toContain("only in a folder that it trusts");
});

test.each(Object.keys(VENDORS))("%s edits in a worktree, and goes on there after a merge", async (agent) => {
  const s = await hostWith([agent], { session: { permissions: "full" } });
  const model = s.models[agent];
  model.will(VENDORS[agent].shell("touch made", "full"));
  const task = await s.spawn(agent, "The word is plum.", { instance: "one", isolation: "worktree", wait: true });
  expect([task.status, existsSync(join(s.workdir, "made"))]).toEqual(["completed", false]);
  await s.call("worktree.merge", { task_ids: [task.task_id] });
  model.will(VENDORS[agent].shell("mv made moved", "full"));
  const next = await s.say({ agent, handle: "one" }, "Go on.");
  expect(next.error ?? next.output).toBe("done");
  expect(model.seen.at(-1).all).toContain("plum");
  await s.call("worktree.merge", { task_ids: [next.task_id] });
  expect(existsSync(join(s.workdir, "moved"))).toBe(true);
});

test("with no login, each agent that needs one is shown as logged out, with what to type", async () => {
  const s = await embedded({}, { env: { HOME: tempDir(), PATH: agentsPath() } });
  const { rows } = await s.call("subagents.probe");
  const detail = Object.fromEntries(rows.map((row) => [row.name, row.probe_detail]));
  expect(detail).toMatchObject({
    claude: expect.stringMatching(/^Logged out.*claude auth login/),
    codex: expect.stringMatching(/^Logged out.*codex login/),
    gemini: expect.stringMatching(/^Logged out.*GEMINI_API_KEY/),
    qwen: expect.stringMatching(/^Logged out.*\/auth/),
    opencode: expect.stringContaining("answered"),
  });
});
