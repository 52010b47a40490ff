// Each file in homes/ is a home that a release wrote (see support/write-home.mjs). Mend the code, never the file.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fakeClock } from "./support/clock.ts";
import { lines, ROOT, read, tempDir, writeFiles } from "./support/files.ts";
import { fn, sessionApi, startHost } from "./support/hosts.ts";
import { mockModel } from "./support/model.ts";

const HOMES = join(ROOT, "test", "homes");

async function openCopy(name, keeps = (_file) => true) {
  const [head, ...rest] = lines(HOMES, name);
  const { root, writtenAt, session } = JSON.parse(head);
  const copy = tempDir();
  const rows = rest.map((line) => JSON.parse(line.replaceAll(root, copy)));
  const files = rows.filter(({ file }) => file);
  writeFiles(copy, Object.fromEntries(files.filter(({ file }) => keeps(file)).map(({ file, text }) => [file, text])));

  const heard = [];
  const agents = ["echo", "gate", "stuck"].map((agent) =>
    fn(agent, ({ prompt }) => heard.push(agent) && prompt, { readOnly: agent !== "stuck" }),
  );
  const model = await mockModel(() => "Again.");
  const clock = fakeClock(writtenAt);
  const host = await startHost({ ...model.config, agents }, { home: join(copy, "home"), clock });
  const answers = rows.filter(({ method }) => method);
  return { s: sessionApi(host.call, session), host, copy, files, answers, heard, model, clock };
}

describe.each(readdirSync(HOMES))("the home %s", (name) => {
  test("gives every answer that it gave then, and runs nothing", async () => {
    const { host, answers, heard, model } = await openCopy(name);
    expect(answers.length).toBeGreaterThan(20);
    for (const { method, params, result } of answers)
      expect(await host.call(method, params), `${method} ${JSON.stringify(params)}`).toMatchObject(result);
    expect((await host.call("system.status")).notices).toEqual([]);
    expect([...heard, ...model.requests]).toEqual([]);
  });

  test("has its records rebuilt from the journals alone", async () => {
    const { host, copy, files, answers } = await openCopy(
      name,
      (file) => !/\/records\/|(live|sessions)\.json$/.test(file),
    );
    for (const { method, params } of answers) await host.call(method, params);
    await host.close();
    const records = files.filter(({ file }) => /\/(prompt|out|error|result)\.md$/.test(file));
    expect(records.length).toBeGreaterThan(20);
    for (const { file, text } of records) expect(read(copy, file), file).toBe(text);
  });

  test("goes on: paused runs, an interrupted task, conversations and a schedule", async () => {
    const { s, heard, model, clock } = await openCopy(name);
    expect((await s.call("system.status")).busy_sessions).toBe(0);
    const { tasks } = await s.call("tasks.list");
    const results = [];
    for (const { id: run_id } of tasks.filter(({ status }) => status === "paused")) {
      await s.call("workflow.resume", { run_id });
      results.push((await s.call("workflow.wait", { run_id })).run.result);
    }
    expect(results).toEqual([
      expect.stringContaining("paused flow"),
      "second after first paused script",
      expect.stringContaining("second after first paused steps"),
    ]);
    expect(heard).toEqual(["echo", "echo", "echo"]);

    const { id: task_id } = tasks.find(({ status }) => status === "interrupted");
    await s.call("task.resolve", { task_id, decision: "retry" });
    expect((await s.wait({ task_id })).output).toContain("cut off by a restart");

    const survey = await s.say({ agent: "surveyor", handle: "look" }, "expand the first one");
    expect(survey.output).toContain("Finding 1 of my last report");
    await s.say({ agent: "general", handle: "notes" }, "What did you write?");
    expect(model.requests[0].messages.map(({ role }) => role)).toEqual([
      "user",
      "assistant",
      "tool",
      "assistant",
      "user",
    ]);

    heard.length = 0;
    clock.pass(24 * 3600);
    await expect.poll(() => heard).toEqual(["echo"]);
  });
});
