import * as z from "zod";
import { method, mode, number, optionalString, scoped, string } from "../common.ts";

const pool = z.object({
  name: string,
  workers: number,
  slots: number,
  running: number.describe("This host's tasks, as is `waiting`."),
  waiting: number,
  problem: optionalString,
});

const worker = z.object({
  id: string,
  name: string,
  pool: string,
  status: z.enum(["ready", "draining"]),
  slots: number,
  running: number,
  permissions: mode.describe("Its ceiling."),
  workdir: string,
  agents: z.array(string),
});

export const clusterMethods = {
  "cluster.status": scoped(
    method(
      "The pools and workers that this host can place tasks on.",
      {},
      {
        nats: optionalString.describe("Absent if the host has no cluster."),
        problem: optionalString,
        pools: z.array(pool),
        workers: z.array(worker),
      },
    ),
  ),
};
