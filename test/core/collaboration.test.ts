import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { git, gitRepo, ROOT, read, tempDir } from "../support/files.ts";
import { served } from "../support/hosts.ts";
import { APIS, mockModel, uses } from "../support/model.ts";

/** The model knows nothing by itself: each fact in its replies is copied from a tool's result. */
function reviewer({ isHost, last, afterTool, messages }) {
  if (!isHost) {
    if (afterTool) return `Risk at src/api.js:2: ${/TODO: ([\w ]*)/.exec(last)[1]}`;
    return last.startsWith("Expand")
      ? `In depth: ${messages.at(-2).text}. Callers may rely on it.`
      : uses("read_file", { path: "src/api.js" });
  }
  if (afterTool)
    return last.includes("task_id") ? "Started the review." : `Final summary. ${/In depth.*it\./.exec(last)[0]}`;
  if (last.includes("<handoff>")) return uses("read_file", { path: /result: (\S+)/.exec(last)[1] });
  if (last.includes("<inbox>")) return `Summary. ${/> (Risk.*)/.exec(last)[1]}`;
  return uses("spawn", {
    subagent: "Raven-Code",
    prompt_template: "Review the public API.",
    permissions: "read-only",
    task_summary: "API review",
  });
}

test.each(APIS)("a first read-only collaboration, on the %s API", async (api) => {
  const model = await mockModel(reviewer, { api });
  const s = await served(model.config, { workdir: gitRepo() });
  const events = await s.events();
  const { rows } = await s.call("subagents.list");
  expect(rows).toContainEqual(expect.objectContaining({ name: "general", enabled: true, probe_status: "ready" }));

  await s.say(undefined, "Have Raven-Code review the public API in this checkout. Do not edit files.");
  await expect
    .poll(async () => (await s.messages()).at(-1).text)
    .toBe("Summary. Risk at src/api.js:2: reject empty text");

  const [item] = (await s.call("subagent.list")).items;
  expect(item).toMatchObject({ label: "API review", status: "ok", kind: "spawn" });
  const { messages } = await s.call("subagent.context", { id: item.id });
  expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"]);

  const [instance] = (await s.call("subagents.instances")).instances;
  expect(instance).toMatchObject({ resumable: true, status: "completed", permissions: "read-only" });
  const followUp = await s.say({ agent: "Raven-Code", handle: instance.handle }, "Expand the highest priority risk.");
  expect(followUp.output).toContain("reject empty text");
  expect((await s.call("subagents.instances")).pending_handoff_count).toBe(1);

  const final = await s.say(undefined, "Put the follow-up into the final summary.");
  expect(final.output).toBe(
    "Final summary. In depth: Risk at src/api.js:2: reject empty text. Callers may rely on it.",
  );
  const handedOff = model.requests.find(({ last }) => last.includes("<handoff>"));
  expect(handedOff.all).not.toMatch(/Expand the highest|In depth/);
  expect(await s.call("subagents.handoff")).toEqual({ text: "" });
  expect(events.filter(({ type }) => type === "turn.started")).toHaveLength(1);
  expect(model.requests.filter(({ isHost }) => !isHost).flatMap(({ tools }) => tools)).not.toContain("write_file");
  expect(git(s.workdir, "status", "--porcelain")).toBe("");
});

test("the tour runs on a repository, and every path that it prints exists", async () => {
  const env = { ...process.env, TMPDIR: tempDir() };
  const { stdout } = await promisify(execFile)(process.execPath, [join(ROOT, "examples", "tour.mjs"), gitRepo()], {
    env,
  });
  expect(stdout).toContain("completed: 3 of 3 nodes");
  expect(stdout).toContain("Finding 1 of my last report was `src/api.js`");
  expect(stdout).toMatch(/status: +injected[\s\S]*Kinds of file[\s\S]*receipt: delivered/);
  expect(stdout).toMatch(/idle instance: +no_turn\n.*: unsupported/);
  const paths = [...stdout.matchAll(/^ {2}(?:prompt|result|error): (.*)$/gm)].map(([, path]) => path);
  expect(paths).toHaveLength(7);
  expect(paths.filter((path) => !existsSync(path) || !read(path))).toEqual([]);
});
