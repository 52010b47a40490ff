import { chmodSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gitRepo, lines, read, tempDir } from "../../support/files.ts";
import { embedded, rookery, served } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { sandboxed, sandboxPath } from "./support.ts";

const PROJECT = {
  "sum.mjs": "export const sum = (a, b) => a - b;\n",
  "sum.test.mjs": `import assert from "node:assert";
import { once } from "node:events";
import { createServer } from "node:http";
import { sum } from "./sum.mjs";
const server = createServer((_, response) => response.end(String(sum(2, 3))));
await once(server.listen(process.env.PORT ?? 0, "127.0.0.1"), "listening");
assert.equal(await (await fetch("http://127.0.0.1:" + server.address().port)).text(), "5");
server.close();`,
};

let nodeCount = 0;
async function runNode(s, node) {
  const { run_id } = await s.dag([{ id: `n${++nodeCount}`, ...node }]);
  const { files } = (await s.call("dag.get", { run_id })).run;
  return { ...files[0], output: (await s.wait(files[0])).output };
}

test("in edit, an isolated agent fixes a bug, runs its tests and passes its check with no approval", async () => {
  const steps = [
    uses("shell", { command: "node --test" }),
    uses("edit_file", { path: "sum.mjs", old_text: "a - b", new_text: "a + b" }),
    uses("shell", { command: "node --test && git log --format=%s && git diff --stat" }),
  ];
  const model = await mockModel(({ last }) => steps.shift() ?? last);
  const options = {
    workdir: gitRepo(PROJECT),
    session: { permissions: "edit" },
    env: { PATH: sandboxPath(), PORT: "4567" },
  };
  const s = await embedded(model.config, options);
  const more = { isolation: "worktree", check: "node --test && ! touch .rookery/config.json" };
  const task = await runNode(s, { subagent: "general", prompt_template: "Fix sum", ...more });
  expect(model.requests[1].last).toContain("AssertionError");
  expect(task).toMatchObject({ status: "completed", verdict: "accomplished" });
  expect(task.output).toMatch(/pass 1.*Start.*sum\.mjs \| 2/s);
  expect(read(s.workdir, "sum.mjs")).toContain("a - b");
});

test("a reviewer reads history, and a read-only check that must write is unverified", async () => {
  const s = await sandboxed("edit");
  const prompt = JSON.stringify(["shell", { command: "git log --format=%s" }]);
  const review = (check) => runNode(s, { subagent: "reviewer", prompt_template: prompt, check });
  expect(await review("git diff --quiet")).toMatchObject({ output: "Start", verdict: "accomplished" });
  expect(await review("touch built")).toMatchObject({ verdict: "unverified" });
});

test("a command that times out is ended with all that it started", async () => {
  const s = await sandboxed("edit");
  const command = "setsid sh -c 'while :; do echo x >> ticks; sleep 0.02; done' & sleep 600";
  expect(await s.shell(command, { timeout_seconds: 1 })).toContain("Stopped after 1 s");
  const ticks = lines(s.workdir, "ticks").length;
  await s.shell("sleep 0.2");
  expect(lines(s.workdir, "ticks")).toHaveLength(ticks);
});

test("a killed host leaves no placeholder behind", async () => {
  const model = await mockModel(({ afterTool, all }) =>
    afterTool || all.includes("sleep") ? "Done" : uses("shell", { command: "touch started; sleep 600" }),
  );
  const workdir = gitRepo();
  const s = await served(model.config, { workdir, session: { permissions: "edit" }, env: { PATH: sandboxPath() } });
  await s.spawn("general", "Go");
  await expect.poll(() => existsSync(join(workdir, "started"))).toBe(true);
  await s.crash(() => expect.poll(() => readdirSync(workdir).sort()).toEqual([".git", "README.md", "src", "started"]));
});

test("where bubblewrap fails, a command asks and doctor says why", async () => {
  const bin = tempDir({ bwrap: "#!/bin/sh\necho 'bwrap: no namespaces here' >&2; exit 1" });
  chmodSync(join(bin, "bwrap"), 0o755);
  const s = await sandboxed("edit", { env: { PATH: `${bin}:${sandboxPath()}` } });
  expect((await s.asked("touch made", {}, "deny")).card.description).toBe(`Run a command in ${s.workdir}`);
  expect(existsSync(join(s.workdir, "made"))).toBe(false);
  expect((await s.call("sandbox.status")).problem).toContain("no namespaces here");
});

test("doctor says that the sandbox is on", async () => {
  const env = { PATH: sandboxPath() };
  const { home, workdir } = await served({}, { env });
  expect((await rookery(["doctor"], { home, cwd: workdir, env })).stdout).toContain("The sandbox is on.");
});

test("a merge's check runs inside, unless allow.commands has it", async () => {
  const outside = tempDir();
  const check = `touch built ${outside}/escaped`;
  const s = await sandboxed("edit");
  const prompt = JSON.stringify(["shell", { command: "echo new > new.txt" }]);
  const { task_id } = await runNode(s, { subagent: "general", prompt_template: prompt, isolation: "worktree" });
  expect((await s.call("worktree.check", { task_id, check })).check.output).toContain("No such file");
  expect(readdirSync(outside)).toEqual([]);
  await s.restart(undefined, { ...s.model.config, allow: { commands: [check] } });
  expect((await s.call("worktree.check", { task_id, check })).check.ok).toBe(true);
  expect(readdirSync(outside)).toEqual(["escaped"]);
});
