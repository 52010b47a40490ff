import { expect } from "vitest";
import { fakeClock } from "./clock.ts";
import { embedded, fn } from "./hosts.ts";

export const HOUR = 3600;

export const scriptOf = (name) =>
  `export const meta = { name: "${name}", description: "One step." };\nreturn agent("step of ${name}", { agent: "worker" });`;

/** A session whose `worker` notes each prompt, on a clock that the test moves. */
export async function scheduling({ start = undefined, run = () => "ok", config = {}, ...options } = {}) {
  const clock = fakeClock(start);
  const prompts = [];
  const worker = fn("worker", (call) => prompts.push(call.prompt) && run(call));
  const s = await embedded({ agents: [worker], ...config }, { clock, ...options });
  const view = async () => (await s.call("schedule.list")).schedules.at(-1);
  return {
    ...s,
    clock,
    prompts,
    view,
    add: (more) =>
      s.call("tools.create_automation", {
        name: "job",
        ...(!more.workflow && { agent: "worker", prompt: "go" }),
        ...more,
      }),
    fired: (count, status = "completed") =>
      expect.poll(() => view().then((now) => [now.count, now.firings[0]?.status])).toEqual([count, status]),
  };
}
