import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { fakeClock } from "../../support/clock.ts";
import { echo, embedded, fn } from "../../support/hosts.ts";
import { listen } from "../../support/model.ts";

async function webhook(status) {
  const hook = { status, calls: [] };
  const url = await listen(async (request, response) => {
    hook.calls.push(await json(request));
    response.writeHead(hook.status).end();
  });
  return Object.assign(hook, { url });
}

test("a notification that the last host could not deliver is sent by the next, and by no later one", async () => {
  const hook = await webhook(503);
  const s = await embedded({ agents: [echo], notify: { url: hook.url } }, { clock: fakeClock() });
  const run = () => s.dag([{ id: `n${hook.calls.length}`, subagent: "echo", prompt_template: "hello" }]);
  const first = await run();
  await expect.poll(() => hook.calls).toHaveLength(1);
  await s.restart(() => Object.assign(hook, { status: 200 }));
  await expect.poll(() => hook.calls).toHaveLength(2);
  // Alerts go in order, so the first is recorded as sent once the second has arrived.
  await run();
  await expect.poll(() => hook.calls).toHaveLength(3);
  await s.restart();
  const last = await run();
  await expect.poll(() => hook.calls.at(-1).id).toBe(last.run_id);
  expect(hook.calls.filter(({ id }) => id === first.run_id)).toHaveLength(2);
});

test("the end of a task that took a minute is notified, and that of a quick one is not", async () => {
  const hook = await webhook(200);
  const clock = fakeClock();
  const slow = fn("slow", () => {
    clock.pass(60);
    return "done";
  });
  const s = await embedded({ agents: [echo, slow], notify: { url: hook.url } }, { clock });
  await s.wait(await s.spawn("echo", "a"));
  const { task_id } = await s.spawn("slow", "b");
  await expect.poll(() => hook.calls).toMatchObject([{ event: "task_ended", id: task_id }]);
});
