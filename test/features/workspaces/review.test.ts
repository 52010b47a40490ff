import { expect, test } from "vitest";
import { git, gitRepo, read, writeFiles } from "../../support/files.ts";
import { embedded, fn, latch, rookery } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { confirm } from "../../support/scripts.ts";

const FILES = { "a.txt": "one\ntwo\n", "b.txt": "b\n" };

async function withWriter(options = {}) {
  const prompts = [];
  function write({ prompt, workdir }) {
    prompts.push(prompt);
    writeFiles(workdir, prompt.includes("Shout") ? { "b.txt": "B\n" } : { "a.txt": "one\n2\n" });
    return "Done.";
  }
  const agents = [fn("writer", write, { readOnly: false })];
  return { prompts, ...(await embedded({ agents }, { workdir: gitRepo(FILES), ...options })) };
}

test.each(["worktree", undefined])(
  "comments are one follow-up, and the next look has what is new (%s)",
  async (isolation) => {
    const s = await withWriter();
    const { task_id } = await s.spawn("writer", "Count", { isolation, task_summary: "Use digits", wait: true });
    const first = await s.call("review.diff", { task_id, since: true });
    expect(first).toMatchObject({ reviewed: false, since: false, diff: expect.stringContaining("-two\n+2\n") });

    const good = { path: "a.txt", line: 2, text: "Shout" };
    for (const bad of [{ line: 3 }, { path: "c.txt" }, { path: "../a.txt" }])
      await expect(s.call("review.send", { task_id, comments: [good, { ...good, ...bad }] })).rejects.toThrow(
        /no line/,
      );
    const comments = [good, { ...good, side: "old", text: "Why?" }];
    const send = () => s.call("review.send", { task_id, range: first.range, comments, idempotency_key: "k" });
    const [
      {
        sent: [sent],
      },
      again,
    ] = await Promise.all([send(), send()]);
    expect(again.sent).toEqual([{ task_id: sent.task_id, delivery: "follow_up" }]);
    await s.wait(sent);
    expect(s.prompts).toHaveLength(2);
    expect(s.prompts[1]).toMatch(/a\.txt:2\n> 2\nShout.*a\.txt, removed line 2\n> two\nWhy\?/s);

    const files = async (since) => (await s.call("review.diff", { task_id, since })).diff.match(/^\+\+\+ .*/gm);
    expect([await files(true), await files(false)]).toEqual([["+++ b/b.txt"], ["+++ b/a.txt", "+++ b/b.txt"]]);
    expect((await s.call("review.diff", { task_id, range: first.range })).diff).toBe(first.diff);
    expect((await s.call("review.list")).changes).toMatchObject([
      { id: task_id, label: "Use digits", work_ids: [task_id, sent.task_id] },
    ]);
    expect(read(s.workdir, "b.txt")).toBe(isolation ? "b\n" : "B\n");
  },
);

test("comments steer an agent that is still working", async () => {
  const [reached, release] = [latch(), latch()];
  const model = await mockModel(async ({ last, afterTool }) => {
    if (last.includes("Rename")) return "Heard.";
    if (!afterTool) return uses("write_file", { path: "new.txt", content: "draft\n" });
    reached.open();
    await release;
    return "Done.";
  });
  const s = await embedded(model.config, { workdir: gitRepo(FILES), session: { permissions: "edit" } });
  const { task_id } = await s.spawn("general", "Write", { isolation: "worktree" });
  await reached;
  const comments = [{ path: "new.txt", line: 1, text: "Rename it" }];
  expect(await s.call("review.send", { task_id, comments })).toEqual({ sent: [{ task_id, delivery: "steer" }] });
  release.open();
  await s.wait({ task_id });
  expect(model.requests.at(-1).last).toContain("new.txt:1\n> draft\nRename it");
});

test("a run is one change, and each comment goes to the node that changed its file", async () => {
  const s = await withWriter();
  const node = (id, prompt_template) => ({ id, subagent: "writer", prompt_template, isolation: "worktree" });
  const { run_id: task_id } = await s.dag([node("first", "Count"), node("second", "Shout")]);
  const listed = (await s.call("review.list")).changes.filter(({ part_of }) => !part_of);
  expect(listed).toMatchObject([{ id: task_id, worktree: { stat: "2 files changed" } }]);
  expect((await s.call("review.diff", { task_id })).diff).toMatch(/\+2.*\+B/s);
  const { sent } = await s.call("review.send", { task_id, comments: [{ path: "a.txt", line: 2, text: "Fine" }] });
  const { worktree } = await s.wait(sent[0]);
  expect(worktree.files).toEqual(["a.txt"]);
  expect(await s.call("review.diff", { task_id, since: true })).toMatchObject({ since: true, diff: "" });
});

test("a branch that was merged by hand is listed as merged", async () => {
  const s = await withWriter();
  const { task_id } = await s.spawn("writer", "Count", { isolation: "worktree", wait: true });
  const state = async () => (await s.call("review.list")).changes[0].worktree.state;
  expect(await state()).toBe("open");
  git(s.workdir, "merge", `rookery/${task_id}`);
  expect(await state()).toBe("merged");
});

test("the command line shows a diff and sends comments", async () => {
  const s = await withWriter({ listen: { port: 0 } });
  const { task_id } = await s.spawn("writer", "Count", { isolation: "worktree", wait: true });
  const review = (...args) => rookery(["review", task_id, ...args], { home: s.home, cwd: s.workdir });
  expect((await review("-c", "a.txt: Shout")).stderr).toContain("FILE:LINE:TEXT");
  const {
    sent: [sent],
  } = JSON.parse((await review("-c", "a.txt:-2: Shout at 10:30: now", "--json")).stdout);
  await s.wait(sent);
  expect(s.prompts[1]).toContain("> two\nShout at 10:30: now");
  const { stdout, stderr } = await review();
  expect([stdout.includes("+B"), stdout.includes("+2"), stderr.includes("since your comments")]).toEqual([
    true,
    false,
    true,
  ]);
});

function rivals(workdir) {
  const writes = (name, text, reply = "Done.") =>
    fn(name, ({ workdir }) => writeFiles(workdir, { "a.txt": text }) && reply, { readOnly: false });
  const agents = [writes("good", "right\n"), writes("bad", "wrong ```\n"), writes("mute", "half\n", "")];
  return embedded({ agents }, { workdir, session: { permissions: "full" } });
}

test("/compete checks each attempt, and keeping one discards the rest", async () => {
  const s = await rivals(gitRepo(FILES));
  const { output } = await s.say(
    undefined,
    '/compete Mend it agents=good,bad,mute check="cat a.txt; grep -q right a.txt"',
  );
  const { run } = await s.call("workflow.wait", { run_id: /`(.*)`/.exec(output)[1] });
  expect(run.result).toMatch(/````diff\n.*\+wrong ```\n````/s);
  expect(run.result).toMatch(
    /A: good +\| check passed +\| 1 file, \+1 -2 .*\n.*B: bad +\| check failed.*\n.*C: mute +\| failed, /,
  );

  const { competitions, changes } = await s.call("review.list");
  expect(changes.map(({ status }) => status).sort()).toEqual(["completed", "completed", "failed"]);
  const [good, bad] = competitions[0].attempts;
  expect(bad.check.output).toContain("wrong");
  await expect(s.call("worktree.merge", { task_ids: [run.id] })).rejects.toThrow(/rival attempts/);
  const keep = ({ task_id }) => s.call("compete.keep", { task_id });
  expect((await keep(good)).results.map(({ status }) => status)).toEqual(["discarded", "discarded"]);
  await expect(keep(bad)).rejects.toThrow(/discarded/);
  expect(read(s.workdir, "a.txt")).toBe(FILES["a.txt"]);
  expect((await s.call("worktree.merge", { task_ids: [good.task_id] })).ok).toBe(true);
  expect(read(s.workdir, "a.txt")).toBe("right\n");
});

test("/compete outside git fails, and says why", async () => {
  const s = await rivals(undefined);
  const { error } = await s.call("tools.workflow", {
    name: "compete",
    args: { task: "Mend it", agents: ["good", "bad"] },
  });
  expect(error).toMatch(/No attempt changed a file.*git/s);
});

test("comments on the host agent's own edits go on with its conversation", async () => {
  const model = await mockModel(({ last, afterTool }) =>
    afterTool || last.includes("Rename") ? "Done." : uses("write_file", { path: "new.txt", content: "draft\n" }),
  );
  const s = await embedded(model.config, { workdir: gitRepo(FILES), session: { permissions: "edit" } });
  const { task_id } = await s.say(undefined, "Write");
  const { sent } = await s.call("review.send", {
    task_id,
    comments: [{ path: "new.txt", line: 1, text: "Rename it" }],
  });
  expect((await s.wait(sent[0])).status).toBe("completed");
  expect(JSON.stringify(await s.messages())).toMatch(/Write.*Rename it/);
});

test("models compete after one approval, with the project's check, and the command line keeps one", async () => {
  const model = await mockModel(({ model, afterTool }) =>
    afterTool ? "Done." : uses("write_file", { path: "new.txt", content: `${model}\n` }),
  );
  const config = { ...model.config, mergeCheck: "grep big new.txt" };
  const s = await embedded(config, { workdir: gitRepo(FILES), listen: { port: 0 } });
  const { output } = await s.say(undefined, "/compete Write agents=mock/big,mock/small");
  await confirm(s);
  const { run } = await s.call("workflow.wait", { run_id: /`(.*)`/.exec(output)[1] });
  const [, winner] = /mock\/big +\| check passed .*\| (\S+) +\|\n.*mock\/small +\| check failed/.exec(run.result);
  const { stdout } = await rookery(["keep", winner], { home: s.home, cwd: s.workdir });
  expect(stdout).toMatch(/^B: mock\/small: To get its work back: git branch .*\nKept /);
});
