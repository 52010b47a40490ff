import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { readSkills } from "../../../src/features/project-setup/skills.ts";
import { tempDir, writeFiles } from "../../support/files.ts";
import { md } from "./support.ts";

const skillsOf = (workdir) => readSkills({ home: tempDir(), workdir, env: { HOME: tempDir() } });

test.each([".claude", ".claude/skills", ".claude/skills/group", ".claude/skills/group/a"])(
  "a link at %s brings in a skill from inside the project, and none from outside",
  (link) => {
    const files = { "kept/.claude/skills/group/a/SKILL.md": "Go." };
    const namesThrough = (workdir, root) => {
      mkdirSync(dirname(join(workdir, link)), { recursive: true });
      symlinkSync(join(root, "kept", link), join(workdir, link));
      return [...skillsOf(workdir).keys()];
    };
    const workdir = tempDir(files);
    expect(namesThrough(workdir, workdir)).toEqual(["a"]);
    expect(namesThrough(tempDir(), tempDir(files))).toEqual([]);
  },
);

test("a skill that is edited, added or removed is seen at once", () => {
  const workdir = tempDir({ ".claude/skills/a/SKILL.md": "Go.", ".claude/skills/b/SKILL.md": "Go." });
  expect([...skillsOf(workdir).keys()]).toEqual(["a", "b"]);
  writeFiles(workdir, { ".claude/skills/a/SKILL.md": md("name: z"), ".claude/skills/c/skill.md": "Go." });
  rmSync(join(workdir, ".claude/skills/b/SKILL.md"));
  expect([...skillsOf(workdir).keys()]).toEqual(["z", "c"]);
});
