import { defineConfig } from "vitest/config";
import base from "./vitest.config.ts";

export default defineConfig({
  test: {
    ...base.test,
    include: ["test/browser/**/*.suite.ts"],
    globalSetup: "test/browser/find-browser.mjs",
    testTimeout: 120_000,
    maxWorkers: 2,
    // Each file starts and closes its own browser.
    isolate: true,
    expect: { poll: { timeout: 20_000, interval: 50 } },
  },
});
