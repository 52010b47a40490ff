import * as fc from "fast-check";
import { expect, test } from "vitest";
import { fn } from "../support/hosts.ts";
import { stepHost } from "../support/steps.ts";

const rarely = fc.nat(5).map((n) => n === 5);
const graphs = fc
  .array(
    fc.record({
      picks: fc.array(fc.nat(), { maxLength: 3 }),
      fails: rarely,
      says: fc.boolean(),
      when: rarely,
      cut: rarely,
    }),
    { minLength: 2, maxLength: 10, size: "max" },
  )
  .map((steps) => steps.map((step, i) => ({ ...step, needs: i ? step.picks.map((n) => n % i) : [] })));

/** The rules. A step needs only earlier ones, and its `when` reads what the first of those says. */
function model(steps, levels) {
  const [level, status] = [[], []];
  for (const { needs } of steps) level.push(Math.max(-1, ...needs.map((i) => level[i])) + 1);
  for (const { needs, when, fails } of steps) {
    const blocked = needs.some((i) => status[i] !== "completed") || (when && needs.length && !steps[needs[0]].says);
    status.push(blocked ? "skipped" : fails ? "failed" : "completed");
  }
  const last = levels ? Math.min(...level.filter((_, i) => status[i] === "failed")) : Infinity;
  return status.map((each, i) => (level[i] > last ? "skipped" : each));
}

test("random graphs with failures, conditions and restarts agree with the model, and so does resuming them", async () => {
  let act;
  const s = await stepHost({ agents: [fn("actor", (call) => act(call))] });
  const seen = new Set();
  const property = fc.asyncProperty(graphs, fc.boolean(), async (steps, levels) => {
    const calls = steps.map(() => 0);
    let cutOff = false;
    act = ({ prompt, signal }) => {
      const step = steps[prompt];
      if (++calls[prompt] > 1 || !step.cut) return step.fails ? "" : { yes: step.says };
      cutOff = true;
      return new Promise((_, reject) => signal.addEventListener("abort", reject));
    };
    const file = steps.map(({ needs, when }, i) => ({
      id: `s${i}`,
      agent: "actor",
      task: `${i}`,
      needs: needs.map((each) => `s${each}`),
      when: when && needs.length ? { var: `s${needs[0]}.yes` } : undefined,
    }));
    const run_id = await s.startSteps(file, { execution_mode: levels ? "bsp" : "streaming" });

    async function agrees() {
      const hasEnded = async () => (await s.call("dag.get", { run_id })).run.finalized;
      while (!(await hasEnded())) {
        await expect.poll(async () => cutOff || hasEnded(), { interval: 2 }).toBe(true);
        if (!cutOff) continue;
        const done = (await s.nodes(run_id)).flatMap(({ status }, i) =>
          status === "completed" ? [[i, calls[i]]] : [],
        );
        await s.restart(() => {
          cutOff = false;
          seen.add("restart");
        });
        finished.push(...done);
      }
      const expected = model(steps, levels);
      expect(Object.values(await s.statuses(run_id))).toEqual(expected);
      expect((await s.waitFor(run_id)).status).toBe(expected.includes("failed") ? "failed" : "completed");
      expected.forEach((status, i) => {
        seen.add(status);
        if (status === "completed") finished.push([i, calls[i]]);
        if (status === "skipped") expect(calls[i]).toBe(0);
      });
      // Nothing that had completed was called again.
      expect(finished.map(([i]) => [i, calls[i]])).toEqual(finished);
      return expected;
    }

    const finished = [];
    if (!(await agrees()).includes("failed")) return;
    for (const step of steps) step.fails = false;
    await s.call("workflow.resume", { run_id });
    await agrees();
  });
  await fc.assert(property, { seed: 5, numRuns: 20, endOnFailure: true });
  expect([...seen].sort()).toEqual(["completed", "failed", "restart", "skipped"]);
});
