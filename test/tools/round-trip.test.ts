// What an agent or the Settings page wasn't asked to change stays, and secrets stay on disk alone.
import { chmodSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { redact } from "../../src/config/environment.ts";
import { secretsIn } from "../../src/config/secret-files.ts";
import { setJsonValue } from "../../src/lib/json-edit.ts";
import { FileView } from "../../src/tools/workspace/file-view.ts";
import { git, gitRepo, read, tempDir, writeFiles } from "../support/files.ts";
import { embedded, served } from "../support/hosts.ts";
import { mockModel, uses } from "../support/model.ts";
import { toolUser } from "../support/tool-user.ts";

const KEY = "sk-test-0123456789abcdef";
const OTHER = "sk-other-9876543210fedcba";
const PEM_LINES = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "BKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"];
const PEM = ["-----BEGIN PRIVATE KEY-----", ...PEM_LINES, "-----END PRIVATE KEY-----"].join("\n");
const full = { permissions: "full" };

test("a file keeps its BOM, its mode and each line's ending", async () => {
  const workdir = tempDir({ "a.txt": "\ufeffone\r\ntwo\r\n", "mixed.txt": "one\r\ntwo\r\nthree\n" });
  chmodSync(join(workdir, "a.txt"), 0o751);
  const { use } = await toolUser({ workdir, session: full });
  await use("write_file", { path: "a.txt", content: "one\n2\nthree\n" });
  expect(read(workdir, "a.txt")).toBe("\ufeffone\r\n2\r\nthree\r\n");
  expect(statSync(join(workdir, "a.txt")).mode & 0o777).toBe(0o751);
  await use("edit_file", { path: "mixed.txt", old_text: "one\ntwo", new_text: "1\n2" });
  expect(read(workdir, "mixed.txt")).toBe("1\r\n2\r\nthree\n");
  await use("write_file", { path: "mixed.txt", content: "0\n1\n2\nthree\n" });
  expect(read(workdir, "mixed.txt")).toBe("0\r\n1\r\n2\r\nthree\n");
  await use("write_file", { path: "new.bat", content: "a\r\nb\r\n" });
  expect(read(workdir, "new.bat")).toBe("a\r\nb\r\n");
});

test("a write that fails half-way leaves the old content", async () => {
  const before = "x\n".repeat(100);
  const edit = { path: "a.txt", old_text: "x", new_text: "y".repeat(30_000), replace_all: true };
  const model = await mockModel(({ afterTool, last }) => (afterTool ? last : uses("edit_file", edit)));
  // The host can write no file of as much as 3 MB.
  const wrapper = ["sh", "-c", 'ulimit -f 2048; exec "$@"', "sh"];
  const s = await served(model.config, { workdir: tempDir({ "a.txt": before }), session: full, wrapper });
  expect((await s.spawn("general", "x", { wait: true })).output).toContain("EFBIG");
  expect(read(s.workdir, "a.txt")).toBe(before);
});

test("a masked value survives a rewrite, and a mask never takes a value's place", async () => {
  const workdir = tempDir({ "app.conf": `A=${KEY}\nB=${OTHER}\nPORT=1\n` });
  const { use } = await toolUser({ workdir, session: full, env: { A_KEY: KEY, B_KEY: OTHER } });
  const path = "app.conf";
  expect(await use("read_file", { path })).toBe("1\tA=[secret]\n2\tB=[secret]\n3\tPORT=1\n");
  await use("write_file", { path, content: "B=[secret]\nexport A=[secret] # first\nPORT=2\n" });
  await use("edit_file", { path, old_text: "=[secret]\nexport", new_text: "=[secret] # second\nexport" });
  const kept = `B=${OTHER} # second\nexport A=${KEY} # first\nPORT=2\n`;
  expect(read(workdir, path)).toBe(kept);
  for (const [tool, args] of [
    ["write_file", { path, content: "C=[secret]\n" }],
    ["write_file", { path: "copy.conf", content: "A=[secret]\n" }],
    ["shell", { command: `echo 'A=[secret]' > ${path}` }],
  ])
    expect(await use(tool, args)).toContain("Nothing was done");
  expect(await use("edit_file", { path, old_text: "secret", new_text: "x" })).toContain("is not in");
  expect(read(workdir, path)).toBe(kept);
  await use("write_file", { path: "doc.md", content: "Shown as [secret:literal].\n" });
  await use("write_file", { path: "doc.md", content: "It is shown as [secret].\n" });
  expect(read(workdir, "doc.md")).toBe("It is shown as [secret].\n");
});

test("masks that look alike keep their own values, or the change is refused", () => {
  const view = new FileView(`key: ${KEY}\nkey: ${OTHER}\n`, [KEY, OTHER]);
  expect(view.rewrite("key: [secret]\nx\nkey: [secret]\n")).toBe(`key: ${KEY}\nx\nkey: ${OTHER}\n`);
  expect(() => view.rewrite("key: [secret]\n")).toThrow("Nothing was done");
});

test("secrets in files reach neither the model nor the journal, and harmless values do", async () => {
  const workdir = gitRepo({
    ".gitignore": "build/\n.env\n",
    "old.env": `TOKEN=${OTHER}\n`,
    "src/a.js": "PORT postgres",
  });
  git(workdir, "rm", "-q", "old.env");
  const env = `PORT=3000\nDB_PASSWORD=postgres\nURL=postgres://me:hunter2@db/app\nSIGNING_KEY="${PEM}"\n`;
  writeFiles(workdir, { ".env": env, "build/out.js": "PORT", "vendor/x/.env": `API_KEY=${KEY}\n` });
  const s = await toolUser({ workdir, session: { permissions: "read-only" } });
  expect(await s.use("read_file", { path: ".env", limit: 5 })).toBe(
    '1\tPORT=3000\n2\tDB_PASSWORD=[secret]\n3\tURL=postgres://me:[secret]@db/app\n4\tSIGNING_KEY="-----BEGIN PRIVATE KEY-----\n5\t[secret]\n[More from offset 6]',
  );
  for (const glob of ["**/*", "**/*.*", "{build,src}{,/**}"])
    expect(await s.use("grep", { pattern: "PORT", glob })).toBe("src/a.js:1:PORT postgres\n");
  expect(await s.use("list_files", { glob: "*env" })).toBe("No files.");
  expect(await s.use("grep", { pattern: "KEY", path: "vendor/x/.env" })).toBe("vendor/x/.env:1:API_KEY=[secret]\n");
  expect(await s.use("git_read", { command: "diff" })).toContain("-TOKEN=[secret]");
  await s.call("session.configure", full);
  expect(await s.use("shell", { command: "mkdir b; printf 'PASSWORD=%s\\n' made-up > b/.env; cat b/.e*" })).toBe(
    "PASSWORD=[secret]",
  );
  await s.use("edit_file", { path: ".env", old_text: "3000", new_text: "80" });
  expect(read(workdir, ".env")).toBe(env.replace("3000", "80"));
  const stored = read(s.home, "sessions", s.id, "journal.jsonl") + JSON.stringify(s.model.requests);
  for (const value of [KEY, OTHER, "hunter2", "=postgres\\n", ...PEM_LINES]) expect(stored).not.toContain(value);
});

test("a worktree's recorded diff is masked, and its merge brings the real values", async () => {
  const model = await mockModel(({ afterTool, last }) =>
    afterTool
      ? last
      : uses("shell", { command: "printf 'PORT=1\\nAPI_KEY=%s%s\\n' sk-made-up- 0123456789 > prod.env" }),
  );
  const s = await embedded(model.config, { workdir: gitRepo(), session: full });
  const { task_id } = await s.spawn("general", "x", { isolation: "worktree", wait: true });
  expect(read((await s.wait({ task_id })).worktree.diff_file)).toContain("+PORT=1\n+API_KEY=[secret]\n");
  await s.call("worktree.merge", { task_ids: [task_id] });
  expect(read(s.workdir, "prod.env")).toBe("PORT=1\nAPI_KEY=sk-made-up-0123456789\n");
});

test.each([
  ["export DB_PASS='a b' # note\r\n", "export DB_PASS='[secret]' # note\r\n"],
  [`# OLD_KEY = ${KEY}`, "# OLD_KEY = [secret]"],
  ["STRIPE=pk9Zr4Lm2Qw8Xv6Bn1Ty5Hj3", "STRIPE=[secret]"],
  ["//npm.example.com:4873/:_authToken=abc", "//npm.example.com:4873/:_authToken=[secret]"],
  ['{"db":{"clientSecret":"a\\"b","user":"me"}}', '{"db":{"clientSecret":"[secret]","user":"me"}}'],
  ["machine example.com login me password abc", "machine example.com login me password [secret]"],
  ["TOKEN_TTL=3600\nKEY_FILE=./a.pem\nAUTH=true\nSECRET=\nHOST=db.internal.example.com", undefined],
])("%j is masked by what its names say", (text, masked = text) => {
  expect(redact(text, secretsIn(text))).toBe(masked);
});

test("Settings changes one field, and no other byte", async () => {
  const lines = [
    "\ufeff{",
    '\t"models": {',
    '\t\t"default": "openai/a", // cheap',
    "\t\t// The judge.",
    '\t\t"judge": "openai/b",',
    "\t\t// The end.",
    "\t},",
    "}",
  ];
  const home = tempDir({ "config.json": lines.join("\r\n") });
  chmodSync(join(home, "config.json"), 0o644);
  const s = await embedded({}, { home });
  await s.call("settings.save", { models: { judge: null } });
  expect(read(home, "config.json")).toBe(lines.toSpliced(4, 1).join("\r\n"));
  await s.call("settings.save", { models: { default: null, research: "openai/é" } });
  expect(read(home, "config.json")).toBe(
    [...lines.slice(0, 2), "\t\t// cheap", lines[3], lines[5], '\t\t"research": "openai/é"', ...lines.slice(6)].join(
      "\r\n",
    ),
  );
  expect(statSync(join(home, "config.json")).mode & 0o777).toBe(0o644);
});

test.each([
  ["", "x", '{\n  "m": {\n    "k": "x"\n  }\n}\n'],
  ['{"m":{"a":1}}', "x", '{"m":{"a":1, "k": "x"}}'],
  ['{"m":{\n "a":1 // caf\xe9\n}}', "x", '{"m":{\n "a":1, // caf\xe9\n "k": "x"\n}}'],
  ['{"m":{\n "a":1, // one\n "k":2\n}}', null, '{"m":{\n "a":1 // one\n}}'],
  ['{"m":{"k":1,}}', null, '{"m":{}}'],
  ['{"m":{"k":1,"k":2}}', null, '{"m":{}}'],
  ['{"m":{"k":1,"k":2}}', "x", '{"m":{"k":1,"k":"x"}}'],
  ["// nothing", null, "// nothing"],
])("in %j, m.k is set to %j", (before, value, after) => {
  expect(setJsonValue(Buffer.from(before, "latin1"), ["m", "k"], value).toString("latin1")).toBe(after);
});

test("in edit mode, a change to what git will run asks", async () => {
  const workdir = gitRepo({ "shared.cfg": "[user]\n\tname = A\n" });
  git(workdir, "config", "core.hooksPath", "tools/hooks");
  git(workdir, "config", "include.path", "../shared.cfg");
  const s = await toolUser({ workdir, session: { permissions: "edit" } });
  for (const path of [".husky/pre-commit", "tools/hooks/pre-commit", "shared.cfg"]) {
    const turn = await s.start("write_file", { path, content: "x" });
    expect(await s.answer("deny")).toMatchObject({ command: path, guarded: true });
    await s.wait(turn);
  }
  expect(await s.use("write_file", { path: "tools/other", content: "x" })).toBe("Created tools/other.");
});
