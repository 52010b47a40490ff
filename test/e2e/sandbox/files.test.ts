import { chmodSync, existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, gitRepo, read, tempDir, writeFiles } from "../../support/files.ts";
import { sandboxed } from "./support.ts";

test("the user's home, Rookery's home and other workspaces are hidden", async () => {
  const s = await sandboxed("edit");
  const other = tempDir({ "theirs.txt": "another project" });
  await s.host().call("session.create", { workdir: other });
  const output = await s.shell(`cat ~/private.txt ${other}/theirs.txt ${s.home}/sessions/*/journal.jsonl`);
  expect(output.match(/No such file/g)).toHaveLength(3);
  expect(output).toContain("it hides the home");
  await s.shell(`mkdir -p ~ ${other}; echo x > ~/private.txt; echo x > ${other}/theirs.txt`);
  expect([read(s.HOME, "private.txt"), read(other, "theirs.txt")]).toEqual(["the user's diary", "another project"]);
});

test("files that decide what runs later can't be written, whether or not they exist", async () => {
  const workdir = gitRepo({ ".claude/settings.json": "{}", "app/.mcp.json": "{}" });
  git(workdir, "config", "core.hooksPath", "hooks");
  const s = await sandboxed("edit", { workdir });
  const before = readdirSync(workdir);
  const paths = [".git/config", ".git/hooks/pre-commit", "hooks/pre-commit", ".claude/settings.json", "app/.mcp.json"];
  paths.push(".rookery/config.json", ".mcp.json", "lefthook.yml", ".husky/pre-push");
  const tries = paths.map(
    (path) => `(mkdir -p ./${path.replace(/[^/]*$/, "")}; echo x > ${path}) && echo WROTE ${path}`,
  );
  const moves = [".git", ".claude", "app", ".rookery"].map((path) => `mv ${path} moved && echo WROTE ${path}`);
  const output = await s.shell([...tries, ...moves].join("; "));
  expect(output).not.toContain("WROTE");
  expect(output).toContain('decide what runs later. If it must, run it again with "outside": true');
  expect(await s.shell("git status --porcelain; echo clean")).toBe("clean");
  expect(readdirSync(workdir)).toEqual(before);
});

test("a command's guards hold when another in the same directory ends", async () => {
  const s = await sandboxed("edit");
  const command = "touch started; until [ -e go ]; do sleep 0.05; done; echo x > .mcp.json";
  const slow = await s.send({ agent: "general", handle: "two" }, JSON.stringify(["shell", { command }]));
  await expect.poll(() => existsSync(join(s.workdir, "started"))).toBe(true);
  await s.shell("echo done");
  writeFiles(s.workdir, { go: "" });
  expect((await s.wait(slow)).output).toContain("Is a directory");
  expect(existsSync(join(s.workdir, ".mcp.json"))).toBe(false);
});

test("a toolchain under the home runs, and the credentials beside it stay hidden", async () => {
  const home = {
    ".tool/v1/bin/tool": '#!/bin/sh\ncat "$HOME/.tool/v1/lib/data"',
    ".tool/v1/lib/data": "from the toolchain",
    ".cargo/bin/cargo": "",
    ".cargo/credentials.toml": "mine",
  };
  const s = await sandboxed("edit", { home, path: [".tool/v1/bin", ".cargo/bin", "."] });
  chmodSync(join(s.HOME, ".tool/v1/bin/tool"), 0o755);
  mkdirSync(join(s.HOME, "links"));
  symlinkSync("../.tool/v1/bin/tool", join(s.HOME, "links/tool"));
  symlinkSync("../../links/tool", join(s.HOME, ".cargo/bin/linked"));
  symlinkSync("circle", join(s.HOME, ".cargo/bin/circle"));
  expect(await s.shell("tool; linked")).toBe("from the toolchain".repeat(2));
  expect((await s.shell("cat ~/.cargo/credentials.toml ~/private.txt")).match(/No such file/g)).toHaveLength(2);
});

test("in a folder of a repository, git sees the whole and only that folder is written", async () => {
  const root = gitRepo();
  const s = await sandboxed("edit", { workdir: join(root, "src") });
  expect(await s.shell("touch new.js; git status --porcelain")).toBe("?? src/new.js");
  await s.shell("echo changed > ../README.md");
  expect(read(root, "README.md")).toBe("# Sample\n");
});

test("deny.paths are hidden, and allow.paths can be read", async () => {
  const shared = tempDir({ "notes.txt": "shared notes" });
  const workdir = gitRepo({ "keys/a.txt": "first key", ".deep/b.pem": "second key", "open.txt": "open" });
  const config = { allow: { paths: [shared] }, deny: { paths: ["keys", "*.pem"] } };
  const s = await sandboxed("edit", { workdir, config });
  expect(await s.shell(`cat keys/a.txt .deep/b.pem open.txt ${shared}/notes.txt 2>/dev/null`)).toMatch(
    /^openshared notes/,
  );
});
