import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readStat } from "../../../records/process-stat.ts";
import { rootOf } from "../../../src/features/workspaces/checkpoint-store.ts";
import { unsavedIn } from "../../../src/features/workspaces/unsaved.ts";
import { Git } from "../../../src/lib/git.ts";
import { Processes } from "../../../src/lib/processes.ts";
import { git, gitRepo, read, tempDir, writeFiles } from "../../support/files.ts";
import { isAlive, served } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { sandboxed, sandboxPath } from "./support.ts";

const CLEAN = [".git", "README.md", "src", "started"];
const listing = (directory) => readdirSync(directory).sort();

/** Starts a command that waits, and then tries to write a guarded file. Gives the function that lets it go on. */
async function waiting(s) {
  const command = "touch started; until [ -e go ]; do sleep 0.05; done; echo x > .mcp.json";
  const task = await s.send({ agent: "general", handle: "two" }, JSON.stringify(["shell", { command }]));
  await expect.poll(() => existsSync(join(s.workdir, "started"))).toBe(true);
  return async () => {
    writeFiles(s.workdir, { go: "" });
    return (await s.wait(task)).output;
  };
}

test("a command's guards hold when another host's command in the same directory ends", async () => {
  const s = await sandboxed("edit");
  const finish = await waiting(s);
  await (await sandboxed("edit", { workdir: s.workdir })).shell("true");
  expect(await finish()).toContain("Is a directory");
  expect(listing(s.workdir)).toEqual([...CLEAN, "go"].sort());
});

test("git neither adds nor cleans away a placeholder", async () => {
  const s = await sandboxed("edit");
  const finish = await waiting(s);
  expect(git(s.workdir, "add", "-An").trim()).toBe("add 'started'");
  git(s.workdir, "stash", "-u");
  git(s.workdir, "clean", "-fd");
  expect(await finish()).toContain("Is a directory");
  expect(await s.shell("touch junk; git clean -fdq && echo cleaned")).toBe("cleaned");
});

test("a placeholder for .git hides neither the repository's instructions nor its checkpoints", async () => {
  const root = writeFiles(gitRepo(), { "AGENTS.md": "Indent with tabs." });
  const s = await sandboxed("edit", { workdir: join(root, "src") });
  const finish = await waiting(s);
  expect(rootOf(s.workdir)).toBe(root);
  await s.use("list_files", {});
  expect(JSON.stringify(s.model.requests.at(-1).body)).toContain("Indent with tabs.");
  await finish();
});

test("what the user saves in a placeholder stays, and the rest go from a setgid directory too", async () => {
  const s = await sandboxed("edit");
  chmodSync(s.workdir, 0o2775);
  const finish = await waiting(s);
  writeFiles(s.workdir, { ".claude/settings.json": "{}" });
  await finish();
  expect(listing(s.workdir)).toEqual([...CLEAN, ".claude", "go"].sort());
  expect(listing(join(s.workdir, ".claude"))).toEqual(["settings.json"]);
  expect(read(s.workdir, ".claude/settings.json")).toBe("{}");
});

test.for(["the helper", "the helper and the host"])("no placeholder is left after kill -9 of %s", async (victims) => {
  const model = await mockModel(({ afterTool, all }) =>
    afterTool || all.includes("sleep") ? "Done" : uses("shell", { command: "touch started; sleep 600" }),
  );
  const workdir = gitRepo();
  const s = await served(model.config, { workdir, session: { permissions: "edit" }, env: { PATH: sandboxPath() } });
  const task = await s.spawn("general", "Go");
  await expect.poll(() => existsSync(join(workdir, "started"))).toBe(true);
  const helper = readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid && readStat(pid)?.parent === s.pid())
    .find((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("helper"));
  const both = victims.includes("host");
  // Neither may see the other die.
  if (both) process.kill(s.pid(), "SIGSTOP");
  process.kill(helper, "SIGKILL");
  await expect.poll(() => isAlive(helper)).toBe(false);
  if (both) await s.crash(() => expect(listing(workdir)).toContain(".mcp.json"));
  await s.wait(task);
  await expect.poll(() => listing(workdir)).toEqual(CLEAN);
});

test("a placeholder is no unsaved work, which would keep a worktree", async () => {
  const s = await sandboxed("edit");
  const finish = await waiting(s);
  const checkout = new Git(s.workdir, { processes: new Processes(tempDir(), console), env: process.env });
  expect(await unsavedIn(checkout, "HEAD", s.workdir)).toEqual([join(s.workdir, "started")]);
  await finish();
});
