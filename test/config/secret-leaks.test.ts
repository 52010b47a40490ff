import { join } from "node:path";
import { expect, test } from "vitest";
import { git, gitRepo, tempDir, writeFiles } from "../support/files.ts";
import { embedded, scripted } from "../support/hosts.ts";
import { filesIn, isolating } from "../support/landing.ts";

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

test.each([
  ["its reply", "cat .env"],
  ["its error", "cat .env >&2; exit 1"],
])("a command that makes a .env in its worktree shows no secret in %s", async (_, show) => {
  const source = join(tempDir({ source: `API_KEY=${KEY}\n` }), "source");
  const s = await isolating();
  const { output, error } = await s.work(`cat ${source} >.env; ${show}`);
  expect(output ?? error).toContain("API_KEY=[secret]");
  expect(leaksIn(s.home)).toEqual([]);
});

test("an ACP agent's tool call shows no secret of a .env that has just been made", async () => {
  const s = await embedded({ agents: [scripted()] });
  const to = { agent: "acp", handle: "one" };
  await s.say(to, "pid");
  writeFiles(s.workdir, { ".env": `API_KEY=${KEY}\n` });
  const content = [{ type: "content", content: { type: "text", text: `API_KEY=${KEY}` } }];
  const call = { sessionUpdate: "tool_call", toolCallId: "a", title: "cat .env", status: "completed", content };
  await s.say(to, `updates ${join(tempDir({ calls: JSON.stringify([call]) }), "calls")}`);
  expect(await s.history(to)).toContainEqual(expect.objectContaining({ role: "tool", content: "API_KEY=[secret]" }));
  expect(leaksIn(s.home)).toEqual([]);
});
