import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

export default defineConfig({
  test: {
    ...base.test,
    include: ["test/agents/*.suite.ts"],
    // Set by test/agents/run.mjs, inside the network namespace.
    provide: { agentsPath: process.env.AGENTS_PATH },
    testTimeout: 300_000,
    maxWorkers: 2,
    expect: { poll: { timeout: 45_000, interval: 50 } },
  },
});
