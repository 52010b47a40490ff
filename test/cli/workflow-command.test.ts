import { execFile } from "node:child_process";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT, read, tempDir, writeFiles } from "../support/files.ts";
import { CLI, echo, fn, latch, rookery } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";
import { needs, step, stepHost } from "../support/steps.ts";

async function user(agents, steps) {
  const s = await stepHost({ agents }, { listen: { port: 0 } });
  writeFiles(s.home, { "workflows/job.json": { steps } });
  return { ...s, cli: (...args) => rookery(["workflow", ...args], { home: s.home, cwd: s.workdir }) };
}

test("run prints the result and its progress; the previews call nothing", async () => {
  const steps = [step("end", "a"), step("b", "<${end}>", { ...needs("end"), permissions: "edit" })];
  const s = await user([echo], steps);
  const [dry, graph, missing] = await Promise.all([
    s.cli("run", "job", "--dry-run"),
    s.cli("graph", "job"),
    s.cli("validate", "jbo"),
  ]);
  expect(dry.stdout).toMatch(/end +echo +read-only/);
  expect(dry.stderr).toContain("b asks for edit, and gets the run's mode, ask.");
  expect(graph.stdout).toBe('flowchart TD\n  n0["end<br/>echo"]\n  n1["b<br/>echo"]\n  n0 --> n1\n');
  expect(missing).toMatchObject({ code: 2, stderr: expect.stringContaining('no workflow "jbo"') });
  expect((await s.call("workflow.list")).runs).toEqual([]);

  const ran = await s.cli("run", "job", "focus on auth", "--session", s.id);
  expect(ran).toMatchObject({ code: 0, stdout: "<a\n\nfocus on auth>\n" });
  expect(ran.stderr).toMatch(/✓ end[\s\S]*✓ b[\s\S]*job completed after .* 2 of 2 completed/);
});

test("a step that is asked to mend its reply is shown to start once", async () => {
  const model = await mockModel(() => (model.requests.length < 2 ? "prose" : '{"count": 1}'));
  const s = await stepHost(model.config, { listen: { port: 0 } });
  const steps = [{ id: "scan", agent: "general", task: "Count.", schema: { type: "object" } }];
  writeFiles(s.home, { "workflows/job.json": { steps } });
  const { code, stderr } = await rookery(["workflow", "run", "job"], { home: s.home, cwd: s.workdir });
  expect([code, model.requests.length, stderr.match(/▸ scan/g).length]).toEqual([0, 2, 1]);
});

test("a background run can be paused, resumed, stopped and restarted", async () => {
  const gate = latch();
  const s = await user([fn("echo", () => gate)], [step("a")]);
  const id = (await s.cli("run", "job", "--background")).stdout.trim();
  expect((await s.cli("pause", id)).stdout).toBe(`${id} is paused.\n`);
  expect((await s.cli("resume", id)).stdout).toBe(`${id} is running.\n`);
  await s.cli("stop", id);
  gate.open("done");
  await s.waitFor(id);
  const again = (await s.cli("restart", id)).stdout.trim();
  const [old, next, status] = await Promise.all([
    s.cli("wait", id),
    s.cli("wait", again),
    s.cli("status", id, "--json"),
  ]);
  expect([old.code, next.code, next.stdout]).toEqual([1, 0, "done\n"]);
  expect(JSON.parse(status.stdout)).toMatchObject({ run: { status: "stopped" }, nodes: [{ status: "cancelled" }] });
});

test("an exception can be replanned from a file, and a wrong plan stops nothing", async () => {
  const s = await user([echo], [step("a", "kept"), step("b", "prose", { ...needs("a"), schema: { required: ["n"] } })]);
  const run = await s.start("job");
  await s.reaches(run, { b: "exception" });
  const { task_id } = (await s.nodes(run))[1];
  const plan = "nodes:\r\n  - id: c\r\n    subagent: echo\r\n    prompt_template: <{{ a.output }}>\r\n";
  await expect(s.call("workflow.replan", { task_id, plan: plan.replace("subagent", "subagnet") })).rejects.toThrow(
    /plan:3:5: .*Did you mean "subagent"/,
  );
  writeFiles(s.workdir, { "new plan.yml": `\ufeff${plan}` });
  const { stdout } = await rookery(["resolve", task_id, "replan", "new plan.yml"], { home: s.home, cwd: s.workdir });
  expect([(await s.waitFor(run)).status, (await s.waitFor(stdout.trim())).result]).toEqual(["stopped", "<kept>"]);
});

test.each([
  [0, 0],
  [2, 1],
])("the GitHub Actions example's review step, with %i blocking faults, exits %i", async (blocking, code) => {
  const model = await mockModel(({ first }) => {
    if (first.startsWith("List the files that differ from abc123")) return '{"files": ["a.js"]}';
    return first.startsWith("Check each") ? JSON.stringify({ blocking, report: "THE REPORT" }) : "A finding.";
  });
  const home = writeFiles(tempDir(), { "config.json": model.config });
  const cwd = tempDir({ ".rookery/workflows/review.yaml": read(ROOT, "examples", "workflows", "review.yaml") });
  const { run } = parse(read(ROOT, "examples", "github-actions.yml")).jobs.review.steps.at(-1);
  const PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
  const env = {
    ...process.env,
    PATH,
    CLI,
    ROOKERY_HOME: home,
    BASE: "abc123",
    GITHUB_STEP_SUMMARY: join(cwd, "summary"),
  };
  const script = `rookery() { node "$CLI" "$@"; }\n${run}`;
  const exit = await new Promise((resolve) =>
    execFile("bash", ["-eo", "pipefail", "-c", script], { cwd, env }, (error) => resolve(error?.code ?? 0)),
  );
  expect([exit, read(cwd, "summary")]).toEqual([code, expect.stringContaining("THE REPORT")]);
});

test("--ci fails a run whose check couldn't run, in a sub-workflow too", async () => {
  const model = await mockModel(() => "Done.");
  const cwd = tempDir({
    "job.json": { steps: [{ id: "outer", workflow: "inner.json" }] },
    "inner.json": { steps: [step("a", "Mend it", { agent: "builder", check: "exit 1" })] },
  });
  const home = tempDir({ "config.json": model.config });
  const { code, stderr } = await rookery(["workflow", "run", "job.json", "--ci"], { home, cwd });
  expect([code, stderr]).toEqual([1, expect.stringContaining("outer/a is unverified. The check was not approved.")]);
});

test("--ci declines a checkpoint and fails, where a person would be waited for", async () => {
  const cwd = tempDir({ "job.json": { steps: [step("a", "TODOs", { agent: "surveyor", confirm: true })] } });
  const { code, stderr } = await rookery(["workflow", "run", "job.json", "--ci"], { home: tempDir(), cwd });
  expect([code, stderr]).toEqual([1, expect.stringContaining('Declined: Run the step "a"')]);
});
