import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gitRepo } from "../../support/files.ts";
import { embedded, rookery } from "../../support/hosts.ts";
import { shellAgent } from "../../support/shell-agent.ts";

test("from a subdirectory, wait and export find work by instance, short id and prefix", async () => {
  const agents = [
    shellAgent(
      "builder",
      'case "$0" in *slow) until [ -e go ]; do sleep 0.05; done; echo at last;; *) echo did one;; esac',
    ),
    shellAgent("broken", "echo no luck >&2; exit 1"),
  ];
  const s = await embedded({ agents }, { workdir: gitRepo(), listen: { port: 0 } });
  const cwd = join(s.workdir, "deep", "down");
  mkdirSync(cwd, { recursive: true });
  const run = (...args) => rookery(args, { home: s.home, cwd });
  const first = await s.spawn("builder", "one", { instance: "alpha", wait: true });
  await s.spawn("broken", "two", { instance: "also", wait: true });
  await s.spawn("builder", "slow", { instance: "beta" });
  await expect(s.call("work.find", { name: "al" })).rejects.toThrow('"al" could be builder/alpha, broken/also.');
  await expect(s.call("work.find", { name: "builder/alpah" })).rejects.toThrow('Did you mean "builder/alpha"?');
  for (const name of ["alp", "builder/a", first.task_id.slice(11)])
    expect((await s.call("work.find", { name })).id).toBe(first.task_id);

  const waiting = run("wait", "alp", "builder/beta");
  waiting.child.stdout.on("data", (text) => text.includes("builder/beta") && writeFileSync(join(s.workdir, "go"), ""));
  expect(await waiting).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^## builder\/alpha .*\ndid one\n## builder\/beta .*\nat last\n$/),
  });
  expect(await run("wait", "broken")).toMatchObject({ code: 1, stderr: expect.stringContaining("no luck") });
  expect((await run("export")).stdout).toMatch(
    /## builder\/alpha\n\n### User, .*\n\none\n[\s\S]*did one[\s\S]*no luck/,
  );
});

test("Ctrl-C ends a wait, and the work goes on", async () => {
  const s = await embedded({ agents: [shellAgent("slow", "sleep 600")] }, { listen: { port: 0 } });
  const { task_id } = await s.spawn("slow", "a");
  await s.spawn("slow", "b", { instance: "other" });
  const waiting = rookery(["wait", task_id, "other"], { home: s.home, cwd: s.workdir });
  waiting.child.stdout.once("data", () => waiting.child.kill("SIGINT"));
  expect((await waiting).code).toBe(130);
  expect((await s.call("tasks.list", { id: task_id })).tasks).toMatchObject([{ status: "running" }]);
});
