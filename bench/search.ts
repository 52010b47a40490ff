// Times search and usage on 1,000 sessions with 100,000 messages: node bench/search.ts [SESSIONS]
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { createHost } from "../src/host.ts";

const SESSIONS = Number(process.argv[2] ?? 1000);
const TASKS = 50;

const sentence = (seed: number, length: number) =>
  `the ${Array.from({ length }, (_, i) => `w${(seed * 7919 + i * i * 104_729) % 20_011}`).join(" ")}`;

/** Each task is two messages: a prompt and a reply. */
function journalOf(session: string, index: number, workdir: string): string {
  const bodies = Array.from({ length: TASKS }, (_, i) => {
    const [task, seed] = [`${session}-t${i}`, index * TASKS + i];
    const label = sentence(seed, 10);
    return [
      { type: "task", facts: { id: task, kind: "spawn", agent: `agent${i % 5}`, label, depth: 1 }, prompt: label },
      { type: "turn", id: task, task, safe: true },
      { type: "usage", turn: task, input: 1000, output: 100, usd: 0.01 },
      { type: "turn.ended", turn: task, status: "completed", output: sentence(seed + 1, 60) },
      { type: "task.ended", task, status: "completed" },
    ];
  });
  const start = Date.now() - index * 3 * 3_600_000;
  const entries = [{ type: "session", workdir }, ...bodies.flat()].map((body, i) => ({
    ...body,
    seq: 4 * i + 4,
    at: start + i,
  }));
  return [{ format: 1 }, ...entries].map((line) => `${JSON.stringify(line)}\n`).join("");
}

using home = mkdtempDisposableSync(join(tmpdir(), "rookery-bench-"));
const host = await createHost({ home: home.path, env: {} });
for (let index = 0; index < SESSIONS; index++) {
  const id = String(index).padStart(10, "0");
  mkdirSync(join(home.path, "sessions", id));
  writeFileSync(join(home.path, "sessions", id, "journal.jsonl"), journalOf(id, index, home.path));
}

async function time(what: string, run: () => Promise<{ total: unknown }>): Promise<void> {
  const start = performance.now();
  const { total } = await run();
  console.log(`${what}: ${Math.round(performance.now() - start)} ms`, JSON.stringify(total));
}

const delay = monitorEventLoopDelay();
delay.enable();
await time("first search, which builds the index", () => host.call("search.query", { query: "w5" }));
console.log(`longest pause of the host meanwhile: ${Math.round(delay.max / 1e6)} ms`);
for (const query of ["w77", "the w9", "the"]) await time(`search ${query}`, () => host.call("search.query", { query }));
for (const by of ["agent", "model", "day", "session"] as const)
  await time(`usage by ${by}`, () => host.call("usage.summary", { by }));
await host.close();
