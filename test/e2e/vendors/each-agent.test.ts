// What the table in docs/agents.md says of each agent.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { latch } from "../../support/hosts.ts";
import { hostWith, processesIn, VENDORS } from "./support.ts";

const LONG_COMMAND = `node -e "setTimeout(() => {}, 600000)"`;

describe.each(Object.entries(VENDORS))("%s", (agent, vendor) => {
  const one = { agent, handle: "one" };

  async function start(options = {}) {
    const s = await hostWith([agent], options);
    const model = s.models[agent];
    let count = 0;
    /** Has the model write a new file, and gives `choice` if the user is asked. */
    async function tryWrite(how, choice, mode = "ask") {
      const path = join(s.workdir, `file-${++count}.txt`);
      model.will(how === "shell" ? vendor.shell(`touch ${path}`, mode) : vendor.write(path));
      const ended = s.wait(await s.send(one, "Write the file."));
      let asked = false;
      let task;
      ended.then((outcome) => (task = outcome));
      await expect
        .poll(async () => {
          for (const { approval_id } of (await s.call("approval.pending")).requests) {
            expect(existsSync(path)).toBe(false);
            asked = true;
            await s.call("approval.respond", { approval_id, choice });
          }
          return task;
        })
        .toBeDefined();
      return { status: task.error ?? task.status, asked, written: existsSync(path) };
    }
    const commandRuns = () => processesIn(s.workdir).some((line) => line.startsWith("node -e setTimeout"));
    return { s, model, tryWrite, commandRuns };
  }
  const outcome = (asked, written) => ({ status: "completed", asked, written });

  test("is found with no config, answers, remembers, counts tokens, and fails with its provider", async () => {
    const { s, model } = await start();
    model.will("first answer");
    const first = await s.say(one, "The word is plum.");
    expect(first).toMatchObject({ status: "completed", output: "first answer" });
    const second = await s.say(one, "Which word?");
    expect(second.output).toBe("done");
    expect(model.seen.at(-1).all).toMatch(/plum[\s\S]*first answer[\s\S]*Which word/);
    for (const { usage } of [first, second]) expect.soft(usage).toMatchObject({ input_tokens: 100, output_tokens: 10 });
    model.will(
      ...Array(20).fill({ status: 400, error: { message: "the provider said no", type: "invalid_request_error" } }),
    );
    expect(await s.say(one, "Again.")).toMatchObject({
      status: "failed",
      error: expect.stringContaining("the provider said no"),
    });
    model.will();
    expect((await s.say(one, "Once more.")).output).toBe("done");
  });

  test("has each command, output and edit in its record", async () => {
    const { s, model } = await start({ session: { permissions: "full" } });
    model.will(vendor.shell("echo $((6 * 7))-of-them", "full"), vendor.write(join(s.workdir, "new.txt")));
    await s.say(one, "Work.");
    const rows = await s.history(one);
    const calls = rows.flatMap((row) => row.tool_calls ?? []).map((call) => `${call.name} ${call.arguments}`);
    expect(calls).toHaveLength(2);
    expect(calls[0]).toContain("echo $((6 * 7))-of-them");
    const [command, edit] = rows.filter(({ role }) => role === "tool");
    expect(command.content).toContain("42-of-them");
    expect(`${calls[1]} ${edit.diff}`).toMatch(/new\.txt[\s\S]*text/);
  });

  test.each(["a tool call", "its last reply"])(
    "a steer during %s is in the model's next request, once, or is unsupported",
    async (during) => {
      const { s, model } = await start({ session: { permissions: "full" } });
      const [reached, steered] = [latch(), latch()];
      model.will(async () => {
        reached.open();
        await steered;
        return during === "a tool call" ? vendor.shell("sleep 1", "full") : "almost done";
      });
      const turn = await s.send(one, "Work.");
      await reached;
      const { status } = await s.steer(one, "Turn left.");
      if (agent !== "gemini" && agent !== "qwen")
        await expect.poll(async () => JSON.stringify(await s.history(one))).toContain('"delivered"');
      steered.open();
      expect(await s.wait(turn)).toMatchObject({ status: "completed", output: expect.stringContaining("done") });
      expect(status).toBe(agent === "gemini" ? "unsupported" : "injected");
      const times = (request) => request.all.split("Turn left.").length - 1;
      if (agent === "gemini") return expect(model.seen.map(times)).not.toContain(1);
      expect(model.seen.map(times)).toEqual([0, 1]);
      expect(JSON.stringify(await s.history(one))).toContain('"delivered"');
    },
  );

  test("is held to the mode, by file tool and by shell, though its own settings allow all", async () => {
    const { s, model, tryWrite } = await start({ lax: true });
    await s.say(one, "The word is plum.");
    for (const how of ["file", "shell"]) {
      expect.soft(await tryWrite(how, "deny"), `${how}, denied`).toEqual(outcome(true, false));
      expect.soft(await tryWrite(how, "allow"), `${how}, allowed`).toEqual(outcome(true, true));
    }
    const expected = {
      full: [outcome(false, true), outcome(false, true)],
      edit: [outcome(false, true), outcome(true, false)],
      "read-only": [outcome(false, false), outcome(false, false)],
    };
    for (const [permissions, outcomes] of Object.entries(expected)) {
      await s.call("session.configure", { permissions });
      expect
        .soft([await tryWrite("file", "deny"), await tryWrite("shell", "deny", permissions)], permissions)
        .toEqual(outcomes);
    }
    expect(model.seen.at(-1).all).toContain("plum");
  });

  test("cancel ends its command, and the conversation goes on; closing the host leaves no process", async () => {
    const { s, model, commandRuns } = await start({ session: { permissions: "full" } });
    await s.say(one, "The word is plum.");
    for (const stop of [() => s.call("turn.cancel", { target: one }), () => process.kill(s.pid(), "SIGTERM")]) {
      model.will(vendor.shell(LONG_COMMAND, "full"), () => latch());
      await s.send(one, "Wait.");
      await expect.poll(commandRuns).toBe(true);
      expect(model.seen.at(-1).all).toContain("plum");
      await stop();
      await expect.poll(commandRuns, { timeout: 15_000 }).toBe(false);
    }
    await expect.poll(() => processesIn(s.workdir)).toEqual([]);
  });

  test("narrowing the mode from full ends its command, and the turn's next try is held to the new mode", async () => {
    const { s, model, commandRuns } = await start({ lax: true, session: { permissions: "full" } });
    await s.say(one, "The word is plum.");
    model.will(vendor.shell(LONG_COMMAND, "full"), () => latch());
    const turn = await s.send(one, "Wait.");
    await expect.poll(commandRuns).toBe(true);
    await s.call("session.configure", { permissions: "read-only" });
    expect((await s.wait(turn)).status).toBe("interrupted");
    await expect.poll(commandRuns, { timeout: 15_000 }).toBe(false);
    const path = join(s.workdir, "late.txt");
    model.will(vendor.write(path));
    await s.call("task.resolve", { task_id: turn.task_id, decision: "retry" });
    expect([(await s.wait(turn)).status, existsSync(path)]).toEqual(["completed", false]);
  });

  test("after the host is killed, its command is reaped, and its context, mode and model are kept", async () => {
    const { s, model, tryWrite, commandRuns } = await start({ lax: true });
    await s.call("subagents.instance.create", one);
    if (vendor.model) await s.call("subagents.instance.set_model", { ...one, model: vendor.model[0] });
    await s.say(one, "The word is plum.");
    model.will(vendor.shell(LONG_COMMAND, "ask"), () => latch());
    const turn = await s.send(one, "Wait.");
    await s.call("approval.respond", { approval_id: (await s.approvals())[0].approval_id, choice: "allow" });
    await expect.poll(commandRuns).toBe(true);
    await s.crash();
    await expect.poll(() => processesIn(s.workdir)).toEqual([]);
    await s.call("task.resolve", { task_id: turn.task_id, decision: "abandon" });
    expect([await tryWrite("file", "deny"), await tryWrite("shell", "deny")]).toEqual([
      outcome(true, false),
      outcome(true, false),
    ]);
    expect(model.seen.at(-1).all).toContain("plum");
    if (vendor.model) expect(model.seen.at(-1).model).toMatch(vendor.model[1]);
  });

  test("delegates through Rookery's tools: as the host agent, as a run's worker spoken to later, and after a cancel", async () => {
    const { s, model } = await start({ config: { defaultAgent: agent } });
    async function delegates(target) {
      model.will(
        ...(vendor.beforeDelegating ?? []),
        vendor.delegate({ subagent: "surveyor", prompt_template: "todos", wait: true }),
      );
      expect(await s.say(target, "Delegate.")).toMatchObject({ status: "completed" });
      expect(model.seen.at(-1).last).toContain("reject empty text");
    }
    await delegates(undefined);
    await s.dag([{ id: "n", subagent: agent, instance: "one", prompt_template: "The word is plum." }]);
    await delegates(one);
    const reached = latch();
    model.will(() => reached.open() ?? latch());
    await s.send(one, "Wait.");
    await reached;
    await s.call("turn.cancel", { target: one });
    await delegates(one);
    expect(model.seen.at(-1).all).toContain("plum");
  });
});
