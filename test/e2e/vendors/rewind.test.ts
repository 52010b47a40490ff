import { expect, test } from "vitest";
import { read } from "../../support/files.ts";
import { filesIn } from "../../support/rewind.ts";
import { hostWith, VENDORS } from "./support.ts";

const session = { permissions: "full" };

test("a task begun on Claude Code is finished by Codex", async () => {
  const config = { agents: [{ name: "claude", kind: "acp", command: "claude-agent-acp", fallback: "codex" }] };
  const s = await hostWith(["claude", "codex"], { config, session });
  const { claude, codex } = s.models;
  const spent = { status: 400, error: { type: "invalid_request_error", message: "You've hit your usage limit." } };
  claude.will(VENDORS.claude.shell("echo first >> steps.txt"), ...Array(20).fill(spent));
  codex.will(VENDORS.codex.shell("echo second >> steps.txt", "full"), "Both steps are done.");
  const { task_id } = await s.spawn("claude", "Do both steps.", { isolation: "worktree" });
  const report = await s.wait({ task_id });
  expect(report).toMatchObject({ task_id, status: "completed", agent: "codex", handed_over_from: ["claude"] });
  expect(report.output).toBe("Both steps are done.");
  expect(read(report.worktree.path, "steps.txt")).toBe("first\nsecond\n");
  expect(codex.seen[0].all).toMatch(/Do both steps.*echo first >> steps\.txt.*Files changed so far: steps\.txt/s);
});

test.each([
  ["claude", "its own fork"],
  ["codex", "its own fork"],
  ["gemini", "a brief"],
])("%s rewinds and forks with %s", async (agent, how) => {
  const s = await hostWith([agent], { session });
  const model = s.models[agent];
  const [first, second] = [
    { agent, handle: "a" },
    { agent, handle: "b" },
  ];
  const before = filesIn(s.workdir);
  model.will("The word is plum.");
  await s.say(first, "Pick a word.");
  model.will(VENDORS[agent].shell("echo wrong > wrong.txt", "full"), "That was a detour.");
  const detour = await s.say(first, "Take a wrong turn.");

  await s.call("subagents.instance.rewind", first);
  expect(filesIn(s.workdir)).toEqual(before);
  expect((await s.say(first, "Now go on.")).usage).toMatchObject({ input_tokens: 100, output_tokens: 10 });
  expect(model.seen.at(-1).all).toContain("The word is plum.");
  expect(model.seen.at(-1).all).not.toMatch(/wrong turn|detour/);
  expect(model.seen.at(-1).all.includes("<earlier>")).toBe(how === "a brief");

  await s.call("subagents.instance.fork", { ...first, into: second, at: `${detour.task_id}:after` });
  model.will(VENDORS[agent].shell("echo $(<wrong.txt) > copy.txt", "full"));
  const { worktree } = await s.say(second, "Copy it.");
  expect(filesIn(worktree.path)).toEqual({ ...before, "wrong.txt": "wrong\n", "copy.txt": "wrong\n" });
  expect(filesIn(s.workdir)).toEqual(before);
  expect(model.seen.at(-1).all).toContain("That was a detour.");
  expect(model.seen.at(-1).all).not.toContain("Now go on.");
  expect(model.seen.at(-1).all.includes("<earlier>")).toBe(how === "a brief");
});
