import { defineConfig } from "vitest/config";

// A host under test starts its threads and processes from dist/, as an installed one does.
const define = { ROOKERY_BUILT: "true" };

const shared = {
  setupFiles: ["test/support/clean-environment.ts"],
  testTimeout: 60_000,
  hookTimeout: 30_000,
  // Loading the source anew for each file would take longer than the tests.
  isolate: false,
  expect: { poll: { timeout: 15_000, interval: 15 } },
};

/** A folder of test/e2e, which needs more than Node and git, or more time. */
const suite = (name: string, options: object) => ({
  define,
  test: { ...shared, name, include: [`test/e2e/${name}/*.test.ts`], ...options },
});
const poll = (timeout: number, interval = 50) => ({ poll: { timeout, interval } });

export default defineConfig({
  test: {
    // Most tests wait on processes and timers, not on the CPU.
    maxWorkers: 4,
    projects: [
      { define, test: { ...shared, name: "main", include: ["test/**/*.test.ts"], exclude: ["test/e2e/**"] } },
      suite("browser", {
        globalSetup: "test/e2e/browser/find-browser.mjs",
        testTimeout: 120_000,
        // Each file starts and closes its own browser.
        isolate: true,
        expect: poll(20_000),
      }),
      suite("cluster", {
        globalSetup: "test/e2e/cluster/find-programs.mjs",
        testTimeout: 90_000,
        expect: poll(30_000, 25),
      }),
      // No clean environment here: npm needs the developer's, and each test builds its own for Rookery.
      suite("install", { setupFiles: [], testTimeout: 600_000, hookTimeout: 600_000 }),
      suite("model", { globalSetup: "test/e2e/model/server.ts", testTimeout: 300_000 }),
      suite("sandbox", { globalSetup: "test/e2e/sandbox/find-programs.mjs" }),
      suite("properties", {}),
      suite("soak", { testTimeout: 60 * 60_000, hookTimeout: 300_000 }),
      suite("ssh", { testTimeout: 120_000, expect: poll(40_000) }),
      // The path is set by test/e2e/vendors/run.mjs, inside the network namespace.
      suite("vendors", {
        provide: { agentsPath: process.env.AGENTS_PATH },
        testTimeout: 300_000,
        expect: poll(45_000),
      }),
    ],
  },
});
