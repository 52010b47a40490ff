// Live messages between the steps of one run. They are values of the run, so they outlive a restart.
import * as z from "zod";
import { string } from "../../protocol/common.ts";
import { suggest } from "../../protocol/format/text.ts";
import type { Run, Task } from "../core/state/state.ts";
import type { RunningTurn } from "../core/turn/turn.ts";
import { type Tool, workspaceTool } from "./tool.ts";

const KEPT = 500;
const MAX_PAYLOAD = 16_000;

const publishing = z.object({ channel: string.min(1).max(200), payload: z.unknown().describe("Text, or any JSON.") });
const receiving = z.object({ channel: string.optional().describe("Left out, all of them.") });

const keyOf = (channel: string, index: number) => `channel:${index}:${channel}`;

/** Counts by channel: for a run, those published; for a task, those read. After a restart a task reads from the start. */
const counts = new WeakMap<Run | Task, Map<string, number>>();

const countsOf = (work: Run | Task) => counts.getOrInsertComputed(work, () => new Map());

function published(run: Run, channel: string): number {
  let count = countsOf(run).get(channel) ?? 0;
  while (run.values.has(keyOf(channel, count))) count++;
  countsOf(run).set(channel, count);
  return count;
}

export function channelTools({ session, task, options: { channels } }: RunningTurn): Record<string, Tool> {
  const run = task.parent;
  if (!channels || run?.is !== "run") return {};
  const swarm_publish = workspaceTool({
    description:
      "Send a note to the other steps of this workflow while they work. Use it when your task names a channel. It is no part of your result, so say in your reply whatever matters.",
    params: publishing,
    needs: "read-only",
    async run({ channel, payload }) {
      if (JSON.stringify(payload).length > MAX_PAYLOAD)
        throw new Error(`A payload is ${MAX_PAYLOAD} characters at most.`);
      const value = { from: task.facts.node, payload };
      session.append({ type: "run.value", run: run.id, key: keyOf(channel, published(run, channel)), value });
      return "Published.";
    },
  });
  const swarm_receive = workspaceTool({
    description: `Read what other steps have published since you last looked, on: ${channels.join(", ")}. It returns at once. Look now and then as you work, and don't wait for a message.`,
    params: receiving,
    needs: "read-only",
    async run({ channel: only }) {
      if (only !== undefined && !channels.includes(only))
        throw new Error(`This step doesn't consume "${only}". ${suggest(only, channels)}`);
      const messages: object[] = [];
      let missed = 0;
      for (const channel of only === undefined ? channels : [only]) {
        const [seen, count] = [countsOf(task).get(channel) ?? 0, published(run, channel)];
        const first = Math.max(seen, count - KEPT);
        missed += first - seen;
        for (let index = first; index < count; index++) {
          const { value } = session.read<"run.value">(run.values.get(keyOf(channel, index)) ?? 0);
          messages.push({ channel, ...(value as object) });
        }
        countsOf(task).set(channel, count);
      }
      return JSON.stringify({ missed, messages });
    },
  });
  return channels.length ? { swarm_publish, swarm_receive } : { swarm_publish };
}
