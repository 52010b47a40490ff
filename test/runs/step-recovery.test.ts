import { expect, test } from "vitest";
import { latch, served } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";
import { needs, withSteps } from "../support/steps.ts";

const step = (id, more) => ({ id, agent: "scout", task: id, ...more });

test("a pause, a pending confirmation, an exception and generated steps all survive kill -9", async () => {
  const [paused, crashed] = [latch(), latch()];
  const replies = {
    held: () => paused,
    plan: () => JSON.stringify({ spawn_steps: [step("quick"), step("slow"), step("last", needs("quick", "slow"))] }),
    slow: () => crashed,
    strict: (last) => (last.includes("Use JSON") ? "{}" : "prose"),
  };
  const idOf = ({ first }) => /^\w+/.exec(first)[0];
  const model = await mockModel((request) => replies[idOf(request)]?.(request.last) ?? idOf(request));
  const callsTo = (...ids) => ids.map((id) => model.requests.filter((request) => idOf(request) === id).length);
  const s = withSteps(await served(model.config));

  const pause = await s.startSteps([step("held"), step("released", needs("held"))]);
  await expect.poll(() => callsTo("held")).toEqual([1]);
  await s.call("workflow.pause", { run_id: pause });
  paused.open("done");
  const checkpoint = await s.startSteps([step("before"), step("gated", { confirm: "Go on?", ...needs("before") })]);
  const exception = await s.startSteps([step("strict", { schema: { type: "object" } })]);
  const generated = await s.startSteps([step("plan", { kind: "generator" })]);
  const states = [
    [pause, { held: "completed", released: "pending" }],
    [checkpoint, { before: "completed", gated: "pending" }],
    [exception, { strict: "exception" }],
    [generated, { plan: "completed", quick: "completed", slow: "running", last: "pending" }],
  ];
  for (const [id, state] of states) await s.reaches(id, state);
  const asked = await s.question();

  await s.crash();
  for (const [id, state] of states) await s.reaches(id, state);
  expect((await s.call("workflow.detail", { run_id: pause })).run.status).toBe("paused");
  expect(callsTo("released", "gated", "last")).toEqual([0, 0, 0]);

  expect((await s.question()).request_id).toBe(asked.request_id);
  await asked.answer("Run it");
  await s.call("workflow.resume", { run_id: pause });
  await s.call("tools.resolve_dag_node", {
    run_id: exception,
    node_id: "strict",
    decision: "continue",
    message: "Use JSON",
  });
  crashed.open("done");
  const results = await Promise.all(states.map(async ([id]) => (await s.waitFor(id)).result));
  expect(results).toEqual(["released", "gated", "{}", "last"]);
  expect(callsTo("held", "before", "plan", "quick", "gated", "strict")).toEqual([1, 1, 1, 1, 1, 4]);
});
