import { join } from "node:path";
import { expect, test } from "vitest";
import { git, gitRepo, writeFiles } from "./support/files.ts";
import { filesIn, isolating } from "./support/landing.ts";

const KEY = "sk-live-4f9a1c07b2e4d8a6";
const leaksIn = (home) =>
  Object.entries(filesIn(join(home, "sessions"))).flatMap(([path, text]) => (text.includes(KEY) ? [path] : []));

test("a secret in a prompt reaches its agent, and neither a commit message nor a record", async () => {
  const workdir = gitRepo();
  writeFiles(workdir, { ".env": `API_KEY=${KEY}\n` });
  const s = await isolating(workdir);
  const task = await s.work(`printf ${KEY} | wc -c >length`);
  expect((await s.merge(task)).status).toBe("merged");
  expect(filesIn(workdir).length.trim()).toBe(String(KEY.length));
  expect(git(workdir, "log", "--format=%B")).toContain("printf [secret]");
  expect(leaksIn(s.home)).toEqual([expect.stringMatching(/journal\.jsonl$/)]);
});
