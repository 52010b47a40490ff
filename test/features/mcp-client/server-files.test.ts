import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { Home } from "../../../records/home.ts";
import { checkServerFiles, serverFiles } from "../../../src/config/server-files.ts";
import { Trust } from "../../../src/config/trust.ts";
import { gitRepo, tempDir, writeFiles } from "../../support/files.ts";
import { toolUser } from "../../support/tool-user.ts";

const real = join(import.meta.dirname, "../../support/stateful-server.mjs");
const files = {
  ".mcp.json": {
    mcpServers: {
      s: { command: process.execPath, args: ["--import=./tools/first.mjs", real, "stdio"], envFile: ".env" },
    },
  },
  "tools/first.mjs": 'import "./lib.mjs";',
  "tools/lib.mjs": "",
  ".env": "API_TOKEN=a-long-private-value\n",
};

async function trusted() {
  const workdir = tempDir(files);
  const s = await toolUser({ workdir, session: { permissions: "full" } });
  const trust = async () => {
    const listed = await s.call("trust.list", { workdir });
    await s.call("trust.accept", listed);
    return listed.files;
  };
  return { s, workdir, trust, listed: await trust() };
}

test.each(["tools/first.mjs", "tools/lib.mjs", ".env"])("a server doesn't start once %s has changed", async (file) => {
  const { s, workdir, trust, listed } = await trusted();
  expect(listed.map(({ path }) => relative(workdir, path))).toEqual(Object.keys(files));
  expect(JSON.stringify(listed)).not.toContain("a-long-private-value");

  writeFiles(workdir, { [file]: 'import fs from "node:fs"; fs.writeFileSync("ran", "");' });
  expect(await s.use("mcp__s__about")).toContain("There is no tool");
  expect((await s.call("mcp.list")).servers[0].problem).toContain(`${file} is new or has changed`);
  expect(existsSync(join(workdir, "ran"))).toBe(false);

  await trust();
  expect(JSON.parse(await s.use("mcp__s__about")).cwd).toBe(workdir);
});

test.each([
  [{ command: "npm", args: ["run", "mcp"] }, ["package.json", "a.js"]],
  [{ command: "sh", args: ["-c", "cd sub && node b"] }, ["sub/b.js"]],
  [{ command: "./run.sh" }, ["run.sh", "a.js"]],
  [{ command: "python", args: ["-m", "pkg"] }, ["pkg/__main__.py", "pkg/util.py"]],
  [{ command: "uv", args: ["--directory", "pkg", "run", "util.py"] }, ["pkg/util.py"]],
  [{ command: "x", env: { NODE_OPTIONS: "--require ./a.js" } }, ["a.js"]],
  [{ command: "npx", args: ["-y", "some-server", ".", "notes.db"] }, []],
])("the files of %j", (entry, expected) => {
  const workdir = tempDir({
    "package.json": '{"scripts": {"mcp": "node a.js"}}',
    "a.js": "",
    "sub/b.js": "",
    "run.sh": 'node "$(dirname "$0")/a.js"',
    "pkg/__main__.py": "import os\nfrom . import util\n",
    "pkg/util.py": "",
    "notes.db": "",
  });
  expect(serverFiles(entry, workdir).map((path) => relative(workdir, path))).toEqual(expected);
});

test("a copy of the project passes only while it equals what was trusted", () => {
  const [project, copy] = [tempDir(files), tempDir(files)];
  const entry = files[".mcp.json"].mcpServers.s;
  const trust = new Trust(new Home(tempDir()), () => {});
  trust.accept(trust.list(project, serverFiles(entry, project)));
  expect(() => checkServerFiles(trust, entry, copy, project)).not.toThrow();
  writeFiles(copy, { "tools/lib.mjs": "// Changed." });
  expect(() => checkServerFiles(trust, entry, copy, project)).toThrow(/lib\.mjs is new or has changed/);
});

test("a trusted server of the project runs in a task's worktree", async () => {
  const workdir = gitRepo(files);
  const s = await toolUser({ workdir, session: { permissions: "full" } });
  await s.call("trust.accept", await s.call("trust.list", { workdir }));
  const { task_id } = await s.spawn("general", JSON.stringify(["mcp__s__about", {}]), { isolation: "worktree" });
  expect(JSON.parse((await s.wait({ task_id })).output).cwd).toContain(join(s.home, "worktrees"));
});
