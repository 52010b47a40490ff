import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createHost } from "rookery";

export const KILOBYTE = "x".repeat(1024);

export const quantile = (values, q) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * q)];
export const median = (values) => quantile(values, 0.5);
export const ms = (value) => `${value.toFixed(value < 10 ? 2 : 0)} ms`;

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

/** A host with its defaults for durability and records. */
export function withHost(config, work, options = {}) {
  return inTempDir(async (home) => {
    const host = await createHost({ home, config, env: cleanEnv(home), ...options });
    try {
      return await work(host, home);
    } finally {
      await host.close();
    }
  });
}
