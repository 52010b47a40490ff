import type { Result } from "../../protocol/methods.ts";
import { print, printTable, progress } from "./output.ts";

/** The cluster's part of `rookery ps`. */
export function printCluster({ nats, problem, pools, workers }: Result<"cluster.status">): void {
  if (!nats) return;
  print("");
  const poolRows = pools.map((pool) => [pool.name, pool.workers, pool.slots, pool.running, pool.waiting].map(String));
  if (pools.length) printTable(["POOL", "WORKERS", "SLOTS", "RUNNING", "WAITING"], poolRows);
  else if (!problem) print(`No workers. Start one: rookery worker --nats ${nats}`);
  if (workers.length) {
    print("");
    printTable(
      ["WORKER", "POOL", "STATUS", "RUNNING", "CEILING", "DIRECTORY"],
      workers.map((row) => [
        row.name,
        row.pool,
        row.status,
        `${row.running}/${row.slots}`,
        row.permissions,
        row.workdir,
      ]),
    );
  }
  for (const text of [problem, ...pools.map((pool) => pool.problem)]) if (text) progress(text, "yellow");
}
