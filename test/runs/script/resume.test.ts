import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../../protocol/connect.ts";
import { check } from "../../../protocol/validate.ts";
import { agentCall } from "../../../src/runs/drivers/script/workers.ts";
import { lines, ROOT, tempDir } from "../../support/files.ts";
import { damagedValue, fuzz } from "../../support/fuzz.ts";
import { latch } from "../../support/hosts.ts";
import { runScript, startScript, withWorker } from "../../support/scripts.ts";

async function liveIn(home, life) {
  const child = spawn(process.execPath, [join(ROOT, "test", "support", "pipeline-host.mjs"), home, life]);
  const exited = once(child, "exit");
  let client;
  const kill = async () => {
    client?.close();
    child.kill("SIGKILL");
    await exited;
  };
  onTestFinished(kill);
  await once(child.stdout, "data");
  client = await connect({ home });
  return { call: client.call, kill };
}

describe("resuming", () => {
  test("a 1,000-worker pipeline that is killed halfway repeats no finished call, in whatever order", async () => {
    const home = tempDir();
    let s = await liveIn(home, "first");
    const { session_id } = await s.call("session.create", { workdir: tempDir() });
    const body = `return pipeline(Array.from({ length: 500 }, (_, i) => i), (i) => agent("a" + i), (reply) => agent("b" + reply));`;
    const { run_id } = await startScript(s, body, { session_id });
    const completed = async () => (await s.call("workflow.detail", { run_id })).completed;
    await expect.poll(completed, { timeout: 50_000 }).toBe(500);
    await s.kill();
    s = await liveIn(home, "second");
    const { run, total } = await s.call("workflow.wait", { run_id });
    expect([total, run.result]).toEqual([1000, Array.from({ length: 500 }, (_, i) => `ba${i}!!`)]);
    const [before, after] = [lines(home, "first.txt"), lines(home, "second.txt")];
    expect([before.length, after.length, new Set([...before, ...after]).size]).toEqual([500, 500, 1000]);
    // The kill fell inside both stages.
    for (const life of [before, after]) expect(new Set(life.map(([stage]) => stage))).toEqual(new Set("ab"));
  }, 120_000);

  test("a replay takes the path of the first run, whatever order, clock, dice and refusals decided it", async () => {
    const body = `const path = [];
      await pipeline([0, 1, 2, 3], (i) => agent("first " + i), (_, i) => agent("", {}).catch(() => path.push("refused " + i)),
        (_, i) => { path.push(i); log("after", i); return agent(["second", path, Date.now(), Math.random()].join(" ")); });
      await agent("last " + path);`;
    const delays = fc.array(fc.nat(6), { minLength: 8, maxLength: 8 });
    const property = fc.asyncProperty(delays, async (waits) => {
      const prompts = [];
      const held = latch();
      const s = await withWorker(({ prompt }) => {
        const wait = waits[prompts.push(prompt) - 1];
        if (prompt.startsWith("last")) return held;
        return wait ? new Promise((resolve) => setTimeout(resolve, wait, "ok")) : "ok";
      });
      const { run_id } = await startScript(s, body);
      await expect.poll(() => prompts.length).toBe(9);
      await s.restart();
      held.open("ok");
      expect((await s.call("workflow.wait", { run_id })).completed).toBe(9);
      expect(prompts.slice(9)).toEqual([prompts[8]]);
      expect((await s.call("workflow.progress")).workflows[0].logs.length).toBe(4);
    });
    await fc.assert(property, { seed: 6, numRuns: 8 });
  });

  test("calls that start in waves are replayed in the same order, wherever the journal ends", async () => {
    const first = [
      ...Array(34).fill(`agent("read " + i)`),
      ...Array(4).fill(`agent("")`),
      `agent("write " + i, { allowedTools: ["Edit"] })`,
      `runCheck("true")`,
    ];
    // Each second prompt holds the order so far, so a replay that strays makes calls of its own.
    const body = `let path = 0;
      await pipeline([${first.map((call) => `(i) => ${call}`)}].flatMap((call) => [call, call, call, call]),
        (call, _, i) => call(i).catch(() => {}),
        (_, __, i) => agent(["then", i, (path = (path * 31 + i) % 1e9), Date.now()].join(" ")));`;
    const delays = await fc.sample(fc.nat(4), { seed: 6, numRuns: 50 });
    let prompts = [];
    const secondStage = latch();
    const answer = async ({ prompt }) => {
      const wait = delays[prompts.push(prompt) % delays.length];
      // So the first outcome is a refusal in the third wave, which a replay must have at hand from the start.
      if (prompt.startsWith("then")) secondStage.open();
      await secondStage;
      return wait ? sleep(wait, "ok") : "ok";
    };
    const s = await withWorker(answer, { limits: { concurrency: 200 } }, { session: { permissions: "full" } });
    const { run_id, summary } = await runScript(s, body);
    expect(summary).toMatchObject({ total: 300, completed: 300 });
    const journal = join(s.home, "sessions", s.id, "journal.jsonl");
    let written = [];
    await s.restart(() => {
      written = lines(journal);
    });
    // While the first wave starts, and twice in the second stage.
    for (const share of [0.02, 0.5, 0.95]) {
      const kept = written.slice(0, written.length * share);
      await s.restart(() => {
        writeFileSync(journal, `${kept.join("\n")}\n`);
        prompts = [];
      });
      const { total, completed } = await s.call("workflow.wait", { run_id });
      const finished = kept.filter((line) => JSON.parse(line).type === "task.ended").length;
      expect([total, completed]).toEqual([300, 300]);
      expect(prompts.length).toBeLessThanOrEqual(300 - finished);
    }
  });

  test("a call's key is the same once its schema is compiled, which a new host's is not", async () => {
    const options = { json: true, writes: ["a"], schema: { type: "object" }, model: "m", timeoutMs: 5, prompt: "p" };
    for (let i = 0; i < 100; i++) check(agentCall, options);
    await fuzz(500, damagedValue(options), async (given) => {
      expect(JSON.stringify(check(agentCall, given).value)).toBe(JSON.stringify(agentCall.safeParse(given).data));
    });
  });

  test("the second of ten parallel calls fails; resuming makes one new call", async () => {
    const prompts = [];
    const s = await withWorker(({ prompt }) => (prompts.push(prompt) === 2 ? "" : prompt));
    const body = `const all = await parallel([..."0123456789"].map((p) => () => agent(p)));
      if (all.includes(null)) throw new Error("incomplete");
      return all.join("");`;
    const { run_id, status } = await runScript(s, body);
    await s.call("workflow.resume", { run_id });
    const { run } = await s.call("workflow.wait", { run_id });
    expect([status, run.result, prompts.slice(10)]).toEqual(["failed", "0123456789", ["1"]]);
  });

  test("after an edit, unchanged calls are reused up to the first changed one that can write", async () => {
    let prompts = [];
    const s = await withWorker(
      ({ prompt }) => prompts.push(prompt) && prompt,
      {},
      { session: { permissions: "edit" } },
    );
    const run = async (look, change, resumeFromRunId?) => {
      prompts = [];
      const body = `await agent("${look}"); await agent("dice" + Math.random());
        await agent("${change}", { allowedTools: ["Edit"] }); return agent("review");`;
      const { run_id, result } = await runScript(s, body, { resumeFromRunId });
      expect(result).toBe("review");
      return run_id;
    };
    const second = await run("look again", "change", await run("look", "change"));
    expect(prompts).toEqual(["look again"]);
    await run("look again", "change more", second);
    expect(prompts).toEqual(["change more", "review"]);
  });
});
