import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { lines, tempDir } from "../../support/files.ts";
import { scripted, served } from "../../support/hosts.ts";
import { hostConfig, journalOf, startNats, startWorker, workerNamed } from "./support.ts";

const TASKS = 1000;
const SLOTS = 4;
const PATIENT = { timeout: 240_000, interval: 100 };

test("1,000 tasks each get one result, through a kill, a freeze, and restarts of NATS and the host", async () => {
  const nats = await startNats();
  const log = `${tempDir()}/prompts`;
  const config = { agents: [scripted("agent", [`--log=${log}`])] };
  const [killed, frozen] = await Promise.all(
    ["killed", "frozen", "steady"].map((name) => startWorker(nats, config, { name, concurrency: SLOTS })),
  );
  const s = await served(hostConfig(nats));
  const ids = Array.from({ length: TASKS }, (_, i) => `n${i}`);
  const nodes = ids.map((id) => ({ id, subagent: "agent", prompt_template: `sleep 200 ${id}` }));
  const { run_id } = await s.dag(nodes, { background: true });

  /** Waits until this many more tasks have begun, and checks that there is still work to disturb. */
  async function afterAnother(count) {
    const target = lines(log).length + count;
    await expect.poll(() => lines(log).length, PATIENT).toBeGreaterThanOrEqual(target);
    expect(new Set(lines(log)).size).toBeLessThan(TASKS);
  }

  /** A turn that it has only claimed doesn't count: NATS gives that offer to another, and nothing is cut off. */
  function hasBegunTurns(name) {
    const latest = new Map(journalOf(s, "turn.placed").map(({ turn, placed }) => [turn, placed]));
    for (const { turn } of journalOf(s, "turn.ended")) latest.delete(turn);
    return [...latest.values()].some((placed) => placed.name === name && placed.seen);
  }

  /** Stops a worker at a moment when it holds turns. */
  async function freezeAtWork(worker, name) {
    for (;;) {
      worker.signal("SIGSTOP");
      await sleep(500);
      if (hasBegunTurns(name)) return;
      worker.signal("SIGCONT");
      await afterAnother(SLOTS);
    }
  }

  await afterAnother(100);
  await freezeAtWork(killed, "killed");
  killed.signal("SIGKILL");
  await afterAnother(50);
  await freezeAtWork(frozen, "frozen");
  const cutOffs = () => journalOf(s, "turn.ended").filter(({ status }) => status === "interrupted");
  const reasons = () => cutOffs().map(({ error }) => error);
  await expect.poll(reasons, PATIENT).toContain("The worker frozen was lost.");
  frozen.signal("SIGCONT");
  await expect.poll(async () => (await workerNamed(s, "frozen"))?.running, PATIENT).toBeGreaterThan(0);
  await afterAnother(50);
  await nats.crash(() => sleep(1000));
  await afterAnother(100);
  await s.crash(() => sleep(1000));
  await afterAnother(50);

  await expect.poll(() => journalOf(s, "task.ended").length, PATIENT).toBeGreaterThanOrEqual(TASKS);
  await expect.poll(async () => (await s.call("dag.get", { run_id })).run.status).toBe("completed");
  const taskOf = new Map(journalOf(s, "turn").map(({ id, task }) => [id, task]));
  const nodeOf = new Map(journalOf(s, "task").map(({ facts }) => [facts.id, facts.node]));
  const accepted = journalOf(s, "turn.ended").filter(({ status }) => status === "completed");
  expect(accepted.map(({ turn, output }) => `${nodeOf.get(taskOf.get(turn))}: ${output}`).sort()).toEqual(
    ids.map((id) => `${id}: sleeping done 200 ${id}`).sort(),
  );
  expect(journalOf(s, "task.ended").map(({ status }) => status)).toEqual(ids.map(() => "completed"));
  expect(reasons()).toContain("The worker killed was lost.");
  // Only what was under way at one of the four blows may have been paid for twice.
  expect(lines(log).length).toBeLessThanOrEqual(TASKS + 4 * 3 * SLOTS);
}, 600_000);
