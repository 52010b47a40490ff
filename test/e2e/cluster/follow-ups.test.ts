import { expect, test } from "vitest";
import { echo, embedded } from "../../support/hosts.ts";
import { modelWorker, startNats } from "./support.ts";

test("follow-ups reach an instance on its worker, with its model until that is cleared", async () => {
  const nats = await startNats();
  const worker = await modelWorker(nats, () => "far");
  const s = await embedded({ cluster: nats.cluster, agents: [{ ...echo, name: "agent" }] });
  const target = { agent: "agent", handle: "one" };
  await s.spawn("agent", "first", { pool: "lab", instance: "one", model: "mock/other", wait: true });
  const sent = await s.call("tools.send_message", { session_id: "agent/one", message: "second" });
  expect((await s.wait(sent)).output).toBe("far");
  await s.say(target, "third");
  await s.call("subagents.instance.set_model", { ...target, clear: true });
  await s.say(target, "fourth");
  expect(worker.requests.map(({ model }) => model)).toEqual(["other", "other", "other", "test-model"]);
});
