// What users are told of pools and workers.

import { ANY_POOL } from "../../../../protocol/enums.ts";
import type { Result } from "../../../../protocol/methods.ts";
import type { Session } from "../../../core/session/session.ts";
import type { Task, Work } from "../../../core/state/state.ts";
import type { Cluster } from "./cluster.ts";

export function noWorkers(cluster: Cluster, pool: string): string {
  if (cluster.problem) return cluster.problem;
  const [none, flag] = pool === ANY_POOL ? ["There are", ""] : [`The pool "${pool}" has`, ` --pool ${pool}`];
  return `${none} no workers. Start one: rookery worker --nats ${cluster.address}${flag}`;
}

function* remoteTasks({ state }: Session): Generator<{ task: Task; pool: string; placed: boolean }> {
  for (const task of state.open) {
    const pool = task.is === "task" && task.facts.options?.pool;
    if (!pool || state.stuck.has(task)) continue;
    const last = task.turns.at(-1);
    yield { task, pool, placed: last?.status === "running" && last.placed !== undefined };
  }
}

/** By pool: the runs and lone tasks that know that it is empty. */
class Told {
  readonly pools = new Map<string, WeakSet<Work>>();
}

/** Tells each run or lone task that waits for an empty pool, once each time that the pool is empty. */
export function reportEmptyPools(cluster: Cluster, session: Session): void {
  const { pools } = session.service(Told);
  for (const pool of pools.keys()) if (cluster.workers.slotsIn(pool)) pools.delete(pool);
  for (const { task, pool, placed } of remoteTasks(session)) {
    const run = task.parent?.is === "run" ? task.parent : undefined;
    if (placed || pools.get(pool)?.has(run ?? task) || cluster.workers.slotsIn(pool)) continue;
    pools.getOrInsert(pool, new WeakSet()).add(run ?? task);
    session.append({ type: "notice", run: run?.id, task: task.id, text: `Waiting. ${noWorkers(cluster, pool)}` });
  }
}

export function clusterStatus(cluster: Cluster): Result<"cluster.status"> {
  const { workers } = cluster;
  const pools = new Map<string, { running: number; waiting: number }>();
  const poolNamed = (name: string) => pools.get(name) ?? pools.set(name, { running: 0, waiting: 0 }).get(name);
  const running = new Map<string | undefined, number>();
  for (const { pool } of workers.all) poolNamed(pool);
  for (const { task, pool, placed } of cluster.sessions.flatMap((session) => [...remoteTasks(session)])) {
    const worker = placed ? task.turns.at(-1)?.placed?.worker : undefined;
    running.set(worker, (running.get(worker) ?? 0) + 1);
    const counts = poolNamed(workers.all.find(({ id }) => id === worker)?.pool ?? pool);
    if (counts) counts[placed ? "running" : "waiting"]++;
  }
  const byName = (a: { name: string }, b: { name: string }) => a.name.localeCompare(b.name);
  return {
    nats: cluster.address,
    problem: cluster.problem,
    pools: [...pools]
      .map(([name, counts]) => {
        const slots = workers.slotsIn(name);
        const problem = !slots && counts.waiting && !cluster.problem ? noWorkers(cluster, name) : undefined;
        return { name, workers: workers.inPool(name).length, slots, ...counts, problem };
      })
      .sort(byName),
    workers: workers.all
      .map(({ id, name, pool, state, concurrency, permissions, workdir, agents }) => ({
        ...{ id, name, pool, permissions, workdir, agents },
        status: state === "ready" ? ("ready" as const) : ("draining" as const),
        slots: concurrency,
        running: running.get(id) ?? 0,
      }))
      .sort(byName),
  };
}
