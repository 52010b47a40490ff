import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gitRepo, ROOT, read, tempDir } from "../../support/files.ts";
import { rookery, scripted, served } from "../../support/hosts.ts";
import { mockModel, never, uses } from "../../support/model.ts";
import { sandboxPath } from "./support.ts";

const SPENT = { status: 429, error: { message: "You've hit your usage limit.", code: "usage_limit_reached" } };
const FIRST = "echo first >> log.txt";
const SLOW = "echo slow >> log.txt; sleep 600";

test("five isolated tasks on different agents finish unattended, through kill -9 and a spent quota", async () => {
  let crashed = false;
  let refusals = 0;
  /** Each runs one command, and then meets its own trouble. */
  const secondSteps = {
    thinker: () => (crashed ? "done" : never()),
    builder: ({ all }) => (all.includes("cut off before this call") ? "done" : uses("shell", { command: SLOW })),
    // Spent before the crash, and once more after it.
    payer: () => (!crashed || refusals++ < 1 ? SPENT : "done"),
  };
  const apis = { thinker: "anthropic", builder: "openai", payer: "openai-compatible" };
  const providers = {};
  const models = {};
  for (const [name, api] of Object.entries(apis)) {
    const respond = (request) =>
      request.messages.length === 1 ? uses("shell", { command: FIRST }) : secondSteps[name](request);
    models[name] = await mockModel(respond, { api });
    providers[name] = models[name].config.providers.mock;
  }
  const script = `case "$0" in *"cut off"*) echo done;; *) ${SLOW};; esac`;
  const agents = [
    ...Object.keys(apis).map((name) => ({ name, kind: "builtin", model: `${name}/test-model` })),
    { name: "command", kind: "cli", command: "bash", args: ["-c", script, "{prompt}"], sandbox: true },
    scripted("acp", [], { readOnly: false, sandbox: { read: [join(ROOT, "test/support")] } }),
  ];
  const env = { HOME: tempDir(), PATH: sandboxPath() };
  const s = await served({ providers, agents }, { workdir: gitRepo(), session: { permissions: "edit" }, env });
  const events = await s.events();
  const tasks = {};
  for (const { name } of agents) tasks[name] = await s.spawn(name, "stall", { isolation: "worktree" });

  const logOf = async (name) => {
    const { worktrees } = await s.call("worktree.list");
    const tree = worktrees.find(({ task_id }) => task_id === tasks[name].task_id);
    return tree && existsSync(join(tree.path, "log.txt")) ? read(tree.path, "log.txt") : "";
  };
  const until = (look) => expect.poll(look, { timeout: 60_000 });
  await until(() => logOf("builder")).toContain("slow");
  await until(() => logOf("command")).toContain("slow");
  await until(() => models.thinker.requests.length).toBe(2);
  await until(() => JSON.stringify(events)).toMatch(/quota of \\"payer\\" is spent/);
  await until(() => JSON.stringify(events)).toContain("Search");
  await s.crash(() => (crashed = true));

  for (const [name, task] of Object.entries(tasks)) {
    const { status, error } = await s.wait(task);
    expect({ name, status, error }).toEqual({ name, status: "completed" });
  }
  expect((await s.wait(tasks.acp)).output).toMatch(/Search.*was cut off/);
  const logs = await Promise.all(["thinker", "builder", "payer", "command"].map(logOf));
  expect(logs).toEqual(["first\n", "first\nslow\n", "first\n", "slow\n"]);
  expect(refusals).toBe(2);
  const { stdout, stderr } = await rookery(["ps"], { home: s.home, cwd: s.workdir, env });
  expect(stdout).toMatch(/^TO REVIEW.*\n(.+\n){4}\nFINISHED.*\n(.+completed.+\n){5}/);
  expect(stderr).toBe("");
}, 120_000);
