// A driver other than the graph's, to show that the kernel's effects are all that one needs.
import { expect, onTestFinished, test } from "vitest";
import { Sessions } from "../../src/core/lifecycle/session-manager.ts";
import { textOf } from "../../src/core/session/run-summary.ts";
import { HANDOFF } from "../../src/core/state/entries.ts";
import { drivers } from "../../src/runs/drivers.ts";
import { RunManager } from "../../src/runs/run-manager.ts";
import { embedded, fn, latch } from "../support/hosts.ts";
import { never } from "../support/model.ts";

async function nested(run, { limits } = {}) {
  const rolls = [];
  drivers.nested = () => ({
    async drive(context, { levels }) {
      const roll = await context.call("roll", () => rolls.push(levels));
      const inner = levels
        ? await context.subRun("inner", () => ({
            driver: "nested",
            label: "inner",
            definition: { levels: levels - 1 },
          }))
        : await context.task("leaf", () => ({ agent: "leaf", prompt: "x" }));
      if (inner.status !== "completed") throw new Error(inner.error);
      return `${roll}(${textOf(context.session, inner)})`;
    },
  });
  const { create } = Sessions.prototype;
  let session;
  Sessions.prototype.create = function (...args) {
    session = create.apply(this, args);
    return session;
  };
  onTestFinished(() => {
    Sessions.prototype.create = create;
    delete drivers.nested;
  });
  const s = await embedded({ agents: [fn("leaf", run)], limits });
  const { id } = session
    .service(RunManager)
    .start({ driver: "nested", label: "outer", definition: { levels: 2 } }, { depth: 1, replyTo: HANDOFF });
  return { s, rolls, ofRun: (method) => s.call(method, { run_id: id }) };
}

test("calls and sub-runs happen once across a restart", async () => {
  const leaf = latch();
  const { s, rolls, ofRun } = await nested(() => leaf);
  await expect.poll(async () => (await s.call("subagent.list")).items.length).toBe(1);
  await s.restart();
  leaf.open("leaf");
  expect((await ofRun("workflow.wait")).run.result).toBe("1(2(3(leaf)))");
  expect(rolls).toEqual([2, 1, 0]);
});

test("pause a three-level run, restart, cancel the root: all three end", async () => {
  let runs = 0;
  const { s, ofRun } = await nested(() => ++runs && never());
  await expect.poll(() => runs).toBe(1);
  await ofRun("workflow.pause");
  await s.restart();
  await ofRun("workflow.stop");
  expect((await s.call("tasks.list")).tasks.map(({ status }) => status)).toEqual(["stopped", "stopped", "stopped"]);
  expect(runs).toBe(1);
});

test("resuming a failed run reaches into its sub-runs", async () => {
  let runs = 0;
  const { rolls, ofRun } = await nested(() => (++runs > 1 ? "leaf" : ""));
  expect((await ofRun("workflow.wait")).run.status).toBe("failed");
  await ofRun("workflow.resume");
  expect([(await ofRun("workflow.wait")).run.result, rolls.length]).toEqual(["1(2(3(leaf)))", 3]);
});

test("limits count the whole tree of runs", async () => {
  const { ofRun } = await nested(() => "leaf", { limits: { tasksPerRun: 2 } });
  expect((await ofRun("workflow.wait")).run.error).toContain("limits.tasksPerRun is 2");
});
