import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const local = (path) => fileURLToPath(new URL(path, import.meta.url));

export const KILOBYTE = "x".repeat(1024);
export const CLI = local("../dist/cli.js");
export const WIDE_LIMITS = { concurrency: 1000, tasksPerRun: 20_000 };
export const INSTANT_AGENT = { name: "instant", kind: "function", readOnly: true, run: () => KILOBYTE };
export const ECHO_AGENT = {
  name: "acp",
  kind: "acp",
  command: process.execPath,
  args: [local("streaming-agent.mjs")],
  readOnly: true,
};

export const quantile = (values, q) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * q)];
export const median = (values) => quantile(values, 0.5);
export const ms = (value) => `${value.toFixed(value < 10 ? 2 : 0)} ms`;
export const megabytes = (bytes) => `${(bytes / 1e6).toFixed(0)} MB`;

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function repeat(count, work) {
  const times = [];
  for (let i = 0; i < count; i++) times.push(await timed(() => work(i)));
  return times;
}

export async function inTempDir(work) {
  const directory = mkdtempSync(join(tmpdir(), "rookery-bench-"));
  try {
    return await work(directory);
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

/** Only what is needed to find programs: no key or login of the user's reaches a benchmark. */
export const cleanEnv = (home) => ({ PATH: "/usr/bin:/bin", HOME: home });

/** A host with its defaults for durability and records. Loaded here, so that a peer's process never holds it. */
export async function openHost(home, config, options = {}) {
  return (await import("rookery")).createHost({ home, config, env: cleanEnv(home), ...options });
}

export async function runDag(client, session_id, nodes) {
  const params = { session_id, task_summary: "bench", nodes, background: false };
  const { status } = await client.call("tools.run_subagent_dag", params);
  if (status !== "completed") throw new Error(`The run ended as ${status}.`);
}

export function withHost(config, work, options = {}) {
  return inTempDir(async (home) => {
    const host = await openHost(home, config, options);
    try {
      return await work(host, home);
    } finally {
      await host.close();
    }
  });
}
