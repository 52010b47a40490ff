// What every backend must do. Its agent, named "agent", repeats a prompt, apart from these:
// "fail", "silent", "sleep MS", and for a stateful one "recall", which repeats all that it has been told.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { read } from "./files.ts";
import { embedded } from "./hosts.ts";

const target = { agent: "agent", handle: "one" };

/** The model behind a builtin agent that keeps the contract. */
export async function respond({ last, messages }) {
  if (last === "fail") return { error: { message: "the provider said no" }, status: 400 };
  if (last === "recall") return messages.map(({ text }) => text).join(" | ");
  if (last.startsWith("sleep")) await sleep(Number(last.slice(6)), undefined, { ref: false });
  return last === "silent" ? "" : last;
}

const COMMAND = join(import.meta.dirname, "command-agent.mjs");
const cliAgent = (row) => ({ name: "agent", kind: "cli", command: process.execPath, readOnly: true, ...row });

export const CLI_AGENTS = [
  ["stateless, on standard input", cliAgent({ args: [COMMAND] })],
  [
    "stateful, by argument",
    cliAgent({ args: [COMMAND, "{prompt}", "{agent_id}"], resumeArgs: [COMMAND, "{prompt}", "{agent_id}", "resume"] }),
  ],
];

export function backendContract({ config, stateful, steerable }) {
  const start = async () => embedded(await config());
  const running = (s, { task_id }) =>
    expect.poll(async () => (await s.call("subagent.context", { id: task_id })).status).toBe("run");

  test("answers, streams the same text, and leaves a record", async () => {
    const s = await start();
    const events = await s.events();
    const text = "héllo 世界 🐦 {{ x }} $HOME";
    const done = await s.spawn("agent", text, { wait: true });
    expect(done).toMatchObject({ status: "completed", output: text });
    expect([read(done.record_dir, "prompt.md"), read(done.record_dir, "out.md")]).toEqual([text, text]);
    await expect.poll(() => events.at(-1)?.type).toBe("task.ended");
    expect(events.flatMap(({ type, payload }) => (type === "token.delta" ? payload.text : [])).join("")).toBe(text);
    const row = (await s.call("subagents.probe")).rows.find(({ name }) => name === "agent");
    expect(row).toMatchObject({ probe_status: "ready", stateful, steerable });
  });

  test("an error and an empty reply are failures, and feed nothing", async () => {
    const s = await start();
    const run = await s.dag([
      { id: "error", subagent: "agent", prompt_template: "fail" },
      { id: "empty", subagent: "agent", prompt_template: "silent" },
      { id: "next", subagent: "agent", prompt_template: "{{ error.output }}", depends_on: ["error"] },
      { id: "good", subagent: "agent", prompt_template: "fine" },
    ]);
    expect(run).toMatchObject({ status: "failed", terminal_outputs: [{ node: "good", text: "fine" }] });
    expect(run.unfinished).toMatchObject([
      { node: "error", status: "failed", error: expect.stringContaining("the provider said no") },
      { node: "empty", status: "failed", error: expect.stringContaining("without saying anything") },
      { node: "next", status: "skipped" },
    ]);
  });

  test("is cancelled, times out, and works again afterwards", async () => {
    const s = await start();
    const instance = stateful ? "one" : undefined;
    const task = await s.spawn("agent", "sleep 600000", { instance });
    await running(s, task);
    expect(await s.call("subagent.interrupt", { subagent_id: task.task_id })).toMatchObject({ found: true });
    expect((await s.wait(task)).status).toBe("cancelled");
    const slow = await s.spawn("agent", "sleep 600000", {
      instance: stateful ? "two" : undefined,
      timeout: 0.3,
      wait: true,
    });
    expect(slow).toMatchObject({ status: "failed", error: "Timed out after 0.3 s of work." });
    expect((await s.spawn("agent", "again", { instance, wait: true })).output).toContain("again");
  });

  if (!stateful) {
    test("has no instances", async () => {
      const s = await start();
      await expect(s.send(target, "hello")).rejects.toMatchObject({
        code: -32011,
        message: expect.stringContaining("stateless"),
      });
      expect(await s.steer(target, "hello")).toEqual({ status: "no_turn" });
    });
    return;
  }

  test("remembers its own conversation and no other, also after a restart", async () => {
    const s = await start();
    await s.say(target, "the word is plum");
    await s.say({ ...target, handle: "two" }, "the word is fig");
    await s.restart();
    const { output } = await s.say(target, "recall");
    expect(output).toContain("plum");
    expect(output).not.toMatch(/fig|REPLAYED/);
  });

  test(steerable ? "takes a steer in mid-turn" : "says that it can't be steered", async () => {
    const s = await start();
    const turn = await s.send(target, "sleep 1000");
    await running(s, turn);
    expect((await s.steer(target, "turn left")).status).toBe(steerable ? "injected" : "unsupported");
    const { output } = await s.wait(turn);
    const receipts = (await s.history(target)).filter((row) => row.steer).map((row) => row.receipt);
    expect(output.includes("turn left")).toBe(steerable);
    expect(receipts).toEqual(steerable ? [expect.stringMatching(/^(read|delivered)$/)] : []);
    expect(await s.steer(target, "too late")).toEqual({ status: "no_turn" });
  });
}
