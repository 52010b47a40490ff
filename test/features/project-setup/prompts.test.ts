import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir, writeFiles } from "../../support/files.ts";
import { call } from "../../support/model.ts";
import { md, project } from "./support.ts";

test("the user's and the project's instructions are followed, with imports, and AGENTS.md comes first", async () => {
  const { run } = await project(
    {
      "Agents.md": "\ufeffUse tabs.\r\nSee @docs/style.md.\r\nNot `@docs/other.md`.",
      "CLAUDE.md": "Use spaces.",
      "docs/style.md": "Short names. @../Agents.md",
      "docs/other.md": "Unwanted.",
    },
    { user: { ".claude/CLAUDE.md": "Be brief." }, trust: false },
  );
  const { system } = await run("general");
  expect(system).toMatch(/Be brief\..*Use tabs\.\nSee.*Short names\./s);
  expect(system).not.toMatch(/Use spaces|Unwanted/);
});

test("a project's instructions and skills bring in nothing from outside it", async () => {
  const outside = join(tempDir({ "private.md": "Private words." }), "private.md");
  const { api, run, workdir } = await project({ "CLAUDE.md": `@${outside} @link.md`, ".claude/skills/a/x": "" });
  for (const link of ["link.md", ".claude/skills/a/SKILL.md"]) symlinkSync(outside, join(workdir, link));
  expect(JSON.stringify((await run("general")).body)).not.toContain("Private words");
  expect((await api.call("setup.files")).files.filter(({ status }) => status === "skipped")).toHaveLength(3);
});

test("neither an import nor a skill reads a denied path", async () => {
  const files = {
    "AGENTS.md": "@private/a.md",
    "private/a.md": "Hidden.",
    ".claude/skills/s/SKILL.md": "Go.",
    ".claude/skills/s/b.md": "Hidden.",
  };
  const { run } = await project(files, { config: { deny: { paths: ["private", ".claude/skills/s/b.md"] } } });
  const { system, results } = await run("general", call("skill", { name: "s", file: "b.md" }));
  expect(system).not.toContain("Hidden");
  expect(results).toEqual([expect.stringContaining("deny.paths")]);
});

test("a folder's instructions, and an edit, come once as a message", async () => {
  const { say, script, model, workdir } = await project({
    "AGENTS.md": "One.",
    "api/GEMINI.md": "No SQL.",
    "api/a": "",
  });
  script.push(call("read_file", { path: "api/a" }), call("list_files", { path: "api" }));
  await say("go");
  writeFiles(workdir, { "AGENTS.md": "Two." });
  await say("again");
  expect(model.requests.map(({ update }) => update?.match(/No SQL|Two\./g))).toEqual([
    undefined,
    ["No SQL"],
    undefined,
    ["Two."],
  ]);
  expect(new Set(model.requests.map(({ system }) => system)).size).toBe(1);
});

test("the model sees a skill's description, and reads its body and files on demand", async () => {
  const user = {
    ".agents/skills/pdf/SKILL.md": md("description: Use when: a PDF", "Open it gently."),
    ".agents/skills/pdf/forms.md": "Fill forms.",
    ".agents/skills/ship/skill.md": md("description: Ships\ndisable-model-invocation: true"),
  };
  const { run } = await project({}, { user });
  const reads = [{}, { file: "forms.md" }, { file: "../ship/skill.md" }, { name: "ship" }];
  const { body, results } = await run("explorer", ...reads.map((more) => call("skill", { name: "pdf", ...more })));
  expect(JSON.stringify(body)).toContain("pdf: Use when: a PDF");
  expect(JSON.stringify(body)).not.toMatch(/gently|Ships/);
  expect(results).toEqual(
    [/gently.*forms\.md/s, /Fill forms/, /no file/, /no skill/].map((each) => expect.stringMatching(each)),
  );
});

test("skills and command files are slash commands, with their arguments", async () => {
  const { api, say } = await project({
    ".claude/commands/git/fix.md": md("argument-hint: [issue] [why]", "Fix $0 as $1: $ARGUMENTS"),
    ".opencode/commands/two.md": "Join $1 and $2.",
    ".gemini/commands/plan.toml": 'prompt = "Plan {{args}}."',
    ".claude/skills/audit/SKILL.md": md("description: Mine", "Look closely."),
  });
  expect((await say('/fix 7 "it $1 broke"')).last).toContain('Fix 7 as it $1 broke: 7 "it $1 broke"');
  expect((await say("/two a b")).last).toContain("Join a and b.");
  expect((await say("/plan a $& trip")).last).toContain("Plan a $& trip.");
  expect((await say("/my:audit src")).last).toContain("Look closely.\n\nArguments: src");
  expect((await api.call("commands.list")).commands).toContainEqual(
    expect.objectContaining({ name: "git:fix", usage: "[issue] [why]" }),
  );
});
