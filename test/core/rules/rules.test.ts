import { execFileSync } from "node:child_process";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir, writeFiles } from "../../support/files.ts";
import { embedded, sessionApi } from "../../support/hosts.ts";
import { listen, mockModel, uses } from "../../support/model.ts";

/** A session whose agent calls the tool that its prompt names, and replies with the result. */
async function withRules(rules, permissions, workdir = tempDir()) {
  const model = await mockModel(({ afterTool, last }) => (afterTool ? last : uses(...JSON.parse(last))));
  const s = await embedded({ ...model.config, ...rules }, { workdir, session: { permissions } });
  const start = (session, ...call) => session.send({ agent: "general", handle: "a" }, JSON.stringify(call));
  return { s, start, use: async (...call) => (await s.wait(await start(s, ...call))).output };
}

test("deny wins over allow and over full", async () => {
  const url = await listen((_request, response) => response.end("page"));
  const deny = { commands: ["touch *"], hosts: ["127.0.0.1"], paths: ["*.pem"] };
  const { s, use } = await withRules({ deny, allow: { commands: ["touch a"] } }, "full");
  expect(await use("shell", { command: "touch a" })).toBe('Not allowed: it matches "touch *" in deny.commands.');
  expect(await use("shell", { command: "echo fine" })).toContain("fine");
  expect(await use("web_fetch", { url })).toContain("deny.hosts");
  expect(await use("write_file", { path: "keys/a.pem", content: "" })).toContain("deny.paths");
  expect(["a", "keys"].filter((name) => existsSync(join(s.workdir, name)))).toEqual([]);
});

test("no reading tool shows a denied file, and an allowed one outside can be read", async () => {
  const outside = tempDir({ "open.txt": "manual", "other.txt": "x" });
  const workdir = tempDir({ "private/a.txt": "word hidden", "b.txt": "word shown" });
  symlinkSync("private/a.txt", join(workdir, "link"));
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@t", ...args], { cwd: workdir });
  git("init", "-q");
  git("add", "private", "b.txt");
  git("commit", "-qm", "first");
  writeFiles(workdir, { "private/a.txt": "word hidden 2", "b.txt": "word shown 2" });
  const rules = { deny: { paths: ["private"] }, allow: { paths: [join(outside, "open.*")] } };
  const { use } = await withRules(rules, "read-only", workdir);
  for (const path of ["private/a.txt", "link"]) expect(await use("read_file", { path })).toContain("deny.paths");
  expect(await use("list_files", {})).toBe("b.txt");
  for (const call of [
    ["grep", { pattern: "word" }],
    ["git_read", { command: "diff" }],
    ["git_read", { command: "show" }],
  ]) {
    const output = await use(...call);
    expect(output).toContain("shown");
    expect(output).not.toContain("hidden");
  }
  expect(await use("read_file", { path: join(outside, "open.txt") })).toContain("manual");
  expect(await use("read_file", { path: join(outside, "other.txt") })).toContain("outside the working directory");
});

test("allow.edits covers its paths, but no guarded file", async () => {
  const { s, start, use } = await withRules({ allow: { edits: ["docs"] } }, "ask");
  expect(await use("write_file", { path: "docs/a.md", content: "" })).toContain("Created");
  for (const path of ["src/a.md", "docs/.husky/pre-commit"]) {
    const turn = await start(s, "write_file", { path, content: "" });
    const [{ approval_id }] = await s.approvals();
    await s.call("approval.respond", { approval_id, choice: "deny" });
    await s.wait(turn);
  }
});

test("a project's grant holds in its other sessions and after a restart, until it is revoked", async () => {
  const url = await listen((_request, response) => response.end("page"));
  const { s, start } = await withRules({}, "ask");
  const open = async (workdir) =>
    sessionApi((...call) => s.host().call(...call), (await s.host().call("session.create", { workdir })).session_id);
  const fetchAnswering = async (session, choice) => {
    const turn = await start(session, "web_fetch", { url });
    if (choice)
      await session.call("approval.respond", { approval_id: (await session.approvals())[0].approval_id, choice });
    return (await session.wait(turn)).output;
  };
  expect(await fetchAnswering(s, "allow_project")).toBe("page");
  await s.restart();
  const same = await open(s.workdir);
  expect(await fetchAnswering(same)).toBe("page");
  expect(await fetchAnswering(await open(tempDir()), "deny")).toContain("denied");
  const { grants } = await same.call("grants.list");
  expect(grants).toMatchObject([{ description: `every fetch of ${url}/, always in this project` }]);
  await same.call("grants.revoke", { id: grants[0].id });
  expect(await fetchAnswering(s, "deny")).toContain("denied");
});
