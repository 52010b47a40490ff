import * as z from "zod";
import { count, method, mode, optionalText, scoped, text } from "../common.ts";

const pool = z.object({
  name: text,
  workers: count,
  slots: count,
  running: count.describe("This host's tasks, as is `waiting`."),
  waiting: count,
  problem: optionalText,
});

const worker = z.object({
  id: text,
  name: text,
  pool: text,
  status: z.enum(["ready", "draining"]),
  slots: count,
  running: count,
  permissions: mode.describe("Its ceiling."),
  workdir: text,
  agents: z.array(text),
});

export const clusterMethods = {
  "cluster.status": scoped(
    method(
      "The pools and workers that this host can place tasks on.",
      {},
      {
        nats: optionalText.describe("Absent if the host has no cluster."),
        problem: optionalText,
        pools: z.array(pool),
        workers: z.array(worker),
      },
    ),
  ),
};
