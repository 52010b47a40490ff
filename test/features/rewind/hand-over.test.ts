import { expect, test } from "vitest";
import { read } from "../../support/files.ts";
import { echo } from "../../support/hosts.ts";
import { filesIn, obedient, project } from "../../support/rewind.ts";

const SPENT = { status: 429, error: { message: "You've hit your usage limit.", code: "usage_limit_reached" } };
const NO_CREDIT = { status: 402, error: { message: "Insufficient credits." } };
const DOWN = (response) => response.writeHead(503, { "retry-after": "3600" }).end("{}");

const spare = { name: "spare", kind: "builtin", model: "mock/spare" };
const cat = { name: "cat", kind: "cli", command: "cat" };

/** `dev` gets as far as one command. */
const stoppedBy = (refusal) => (request) =>
  request.afterTool && request.model !== "spare" ? refusal : obedient(request);

test.each([
  ["a quota", SPENT],
  ["no credit", NO_CREDIT],
  ["an outage", DOWN],
])("a started task that meets %s goes on with its fallback, in its worktree", async (_name, refusal) => {
  const s = await project({ respond: stoppedBy(refusal), row: { fallback: "spare" }, agents: [spare] });
  const { task_id } = await s.spawn("dev", "sh printf x >> log", { instance: "a", isolation: "worktree" });
  const report = await s.wait({ task_id });
  expect(report).toMatchObject({ task_id, status: "completed", agent: "spare", handed_over_from: ["dev"] });
  expect(filesIn(report.worktree.path).log).toBe("x");
  expect(s.model.requests.at(-1).messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "user"]);
  await s.restart();
  const rows = await s.history({ agent: "spare", handle: "a" });
  expect([rows[0].agent, rows.at(-1).agent]).toEqual(["dev", "spare"]);
  expect(rows.flatMap(({ notices }) => notices ?? []).join()).toContain('handed over from "dev" to "spare"');
  expect(JSON.parse(read(report.record_dir, "meta.json")).handed_over_from).toEqual(["dev"]);
});

test("fallbacks in a ring that are all down fail the task", async () => {
  const respond = (request) => (request.messages.length > 1 ? DOWN : obedient(request));
  const s = await project({ respond, row: { fallback: "spare" }, agents: [{ ...spare, fallback: "dev" }] });
  expect(await s.wait(await s.spawn("dev", "sh true"))).toMatchObject({ status: "failed", agent: "spare" });
});

test("with no fallback a task stays, until the user hands it to an agent that can take it", async () => {
  const s = await project({ respond: stoppedBy(SPENT), agents: [cat, echo] });
  const { task_id } = await s.spawn("dev", "sh printf x >> log");
  expect(await s.wait({ task_id })).toMatchObject({ status: "interrupted", agent: "dev" });
  const handTo = (agent, id = task_id) => s.call("task.resolve", { task_id: id, decision: "continue", agent });
  await expect(handTo("cta")).rejects.toThrow(/cat/);
  await expect(handTo("echo")).rejects.toThrow(/can't be told/);
  await handTo("cat");
  const { output, agent } = await s.wait({ task_id });
  expect(agent).toBe("cat");
  expect(output).toMatch(/dev called shell: printf x >> log.*so far: log.*don't do it again.*sh printf x >> log/s);
  await expect(handTo("dev")).rejects.toThrow(/is completed/);

  const held = await s.spawn("dev", "not begun", { permissions: "read-only" });
  await expect.poll(() => handTo("cat", held.task_id).catch(String)).toMatch(/can't be held to read-only/);
  await handTo("echo", held.task_id);
  expect(await s.wait(held)).toMatchObject({ agent: "echo", output: "not begun" });
});
