import { expect, test } from "vitest";
import { embedded } from "../../support/hosts.ts";
import { hostConfig, startNats, startWorker } from "./support.ts";

test("a remote task says that it waits for a worker, and then what holds it there", async () => {
  const nats = await startNats();
  const s = await embedded(hostConfig(nats));
  const waiting = ({ task_id }) =>
    expect.poll(async () => (await s.call("tasks.list", { id: task_id })).tasks[0].waiting);
  const retry = (words) => ({ reason: "retry", detail: expect.stringContaining(words), until: expect.any(Number) });
  const limited = await s.spawn("agent", "limited 429, try again in 100s");
  await waiting(limited).toEqual({ reason: "worker", detail: 'pool "lab" has none' });
  await startWorker(nats);
  await waiting(limited).toEqual(retry("429"));
  await s.call("subagent.interrupt", { subagent_id: limited.task_id });
  await waiting(await s.spawn("agent", "limited You've hit your usage limit.")).toEqual(retry("usage limit"));
  await waiting(await s.spawn("agent", "comes later")).toEqual(retry("usage limit"));
});
