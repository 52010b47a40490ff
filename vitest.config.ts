import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // Suites that need more than Node have configs of their own, and are named *.suite.ts.
    include: ["test/**/*.test.ts"],
    setupFiles: ["test/support/clean-environment.ts"],
    testTimeout: 60_000,
    hookTimeout: 30_000,
    // Most tests wait on processes and timers, not on the CPU.
    maxWorkers: 4,
    // Loading the source anew for each file would take longer than the tests.
    isolate: false,
    expect: { poll: { timeout: 15_000, interval: 15 } },
  },
});
