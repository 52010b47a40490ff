import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

export default defineConfig({
  test: {
    ...base.test,
    include: ["test/cluster/*.suite.ts"],
    globalSetup: "test/cluster/find-programs.mjs",
    testTimeout: 90_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
