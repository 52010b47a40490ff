// Random use of one session, after which the rules about outcomes, steers, deadlock and cancel must all hold.
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { tempDir } from "../../support/files.ts";
import { embedded, fn, isAlive, scripted } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { raceSteers } from "../../support/steer-race.ts";

const lane = fc.record({ agent: fc.constantFrom("general", "acp"), handle: fc.constantFrom("a", "b") });
const worker = fc.constantFrom("quick", "broken", "general");
const pick = fc.nat(50);
const step = fc.oneof(
  { weight: 3, arbitrary: fc.record({ does: fc.constant("hostSpawn"), worker, wait: fc.boolean() }) },
  {
    weight: 2,
    arbitrary: fc.record({
      does: fc.constant("spawn"),
      lane,
      nested: fc.boolean(),
      wait: fc.boolean(),
      onto: fc.constantFrom("a", "b"),
    }),
  },
  { weight: 3, arbitrary: fc.record({ does: fc.constant("turn"), lane }) },
  { weight: 5, arbitrary: fc.record({ does: fc.constant("steer"), lane }) },
  { weight: 2, arbitrary: fc.record({ does: fc.constant("cancel"), pick }) },
  { weight: 2, arbitrary: fc.record({ does: fc.constant("pause"), pick }) },
  { weight: 1, arbitrary: fc.record({ does: fc.constant("restart") }) },
);

const open = ({ status }) => ["queued", "running"].includes(status);

test("random spawns, turns, steers, cancels and restarts keep the rules", { timeout: 120_000 }, async () => {
  const model = await mockModel(async ({ last, afterTool }) => {
    await sleep(8);
    const order = /^DELEGATE (.*)$/m.exec(last);
    return order && !afterTool ? uses("spawn", JSON.parse(order[1])) : "ok";
  });
  const seen = { injected: 0, told: 0, cancelled: 0, restarts: 0 };

  async function scenario(steps, concurrency) {
    const agents = [
      fn("quick", () => sleep(5, "done")),
      fn("broken", () => ""),
      scripted("acp", [`--state=${tempDir()}`]),
    ];
    const s = await embedded({ ...model.config, agents, limits: { concurrency } });
    const steers = [];
    const asked = [];
    const everything = async () => [
      ...(await s.call("tasks.list", { kind: "spawn" })).tasks,
      ...(await s.call("tasks.list", { kind: "chat" })).tasks,
    ];
    const delegate = (args) => `DELEGATE ${JSON.stringify({ prompt_template: "work", ...args })}`;

    for (const [i, each] of steps.entries()) {
      const { lane } = each;
      if (each.does === "hostSpawn")
        await s.send(
          undefined,
          delegate({ subagent: each.worker, wait: each.wait, task_summary: `for the host ${i}` }),
          { busy: "queue" },
        );
      if (each.does === "turn") asked.push(await s.send(lane, "sleep 25", { busy: "queue" }));
      if (each.does === "spawn") {
        const prompt =
          each.nested && lane.agent === "general"
            ? delegate({ subagent: "general", instance: each.onto, wait: each.wait })
            : "sleep 25";
        asked.push(await s.spawn(lane.agent, prompt, { instance: lane.handle }));
      }
      if (each.does === "steer") steers.push({ lane, text: `steer ${i}.`, ...(await s.steer(lane, `steer ${i}.`)) });
      if (each.does === "pause") await sleep(each.pick);
      if (each.does === "restart") seen.restarts += (await s.restart()) ?? 1;
      if (each.does === "cancel") {
        const going = (await everything()).filter(open);
        const victim = going[each.pick % going.length];
        if (!victim) continue;
        await s.call("subagent.interrupt", { subagent_id: victim.id });
        seen.cancelled++;
        // Cancel has reached the whole tree by the time that it returns.
        const all = await everything();
        const below = (task) => task && (task.id === victim.id || below(all.find(({ id }) => id === task.parent_id)));
        expect(all.filter(below).filter(open)).toEqual([]);
      }
    }

    // Nothing deadlocks: once every decision is made, everything ends.
    await expect
      .poll(async () => {
        const all = await everything();
        const stuck = all.find(({ status }) => status === "interrupted");
        if (stuck) await s.call("task.resolve", { task_id: stuck.id, decision: "abandon" });
        return all.filter((task) => open(task) || task === stuck);
      })
      .toEqual([]);
    for (const content of ["anything left?", "and now?"]) await s.say(undefined, content, { busy: "queue" });
    await s.idle();

    // Each outcome reached whoever asked for it in exactly one turn that completed.
    const rows = await s.messages();
    const failedTurns = new Set(rows.filter((row) => row.error).map((row) => row.call_id));
    const toldOf = (id) =>
      rows
        .filter((row) => !failedTurns.has(row.call_id))
        .flatMap((row) => {
          const inPreamble = [
            ...(row.preamble ?? "").matchAll(/(?:task|turn) (\S+?)[ :].*?\b(completed|failed|cancelled)/g),
          ].filter((match) => match[1] === id);
          const inResult =
            row.role === "tool" &&
            row.text.includes(`"task_id":"${id}"`) &&
            /"status":"(completed|failed|cancelled)"/.test(row.text);
          return inResult ? [...inPreamble, row] : inPreamble;
        });
    const forHost = (await everything())
      .filter(({ task_summary }) => task_summary.startsWith("for the host"))
      .map(({ id }) => id);
    for (const id of [...forHost, ...asked.map(({ task_id }) => task_id)])
      expect([id, toldOf(id).length]).toEqual([id, 1]);
    seen.told += forHost.length;

    // A steer's status and receipt are true.
    for (const { lane, text, status } of steers) {
      const history = await s.history(lane);
      const row = history.find(({ content }) => content === text);
      expect(Boolean(row)).toBe(status === "injected");
      if (!row) continue;
      seen.injected++;
      const cutOff = history.some(({ call_id, error }) => call_id === row.call_id && error);
      expect(cutOff ? ["unread", "read", "delivered"] : [lane.agent === "acp" ? "delivered" : "read"]).toContain(
        row.receipt,
      );
      if (row.receipt === "read") expect(model.requests.some(({ all }) => all.includes(text))).toBe(true);
    }

    const { output: pid } = await s.say({ agent: "acp", handle: "last" }, "pid");
    await s.host().close();
    expect(isAlive(pid)).toBe(false);
    model.requests.length = 0;
  }

  await fc.assert(
    fc.asyncProperty(
      fc.array(step, { minLength: 8, maxLength: 22, size: "max" }),
      fc.integer({ min: 1, max: 3 }),
      scenario,
    ),
    { seed: 11, numRuns: 20, endOnFailure: true },
  );
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(5);
});

test.each(["general", "acp"])("a steer to %s that races the end of a reply is taken in, or answered no_turn", (agent) =>
  raceSteers(agent, 120),
);
