import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

export default defineConfig({
  test: {
    ...base.test,
    include: ["test/ssh/*.suite.ts"],
    testTimeout: 120_000,
    expect: { poll: { timeout: 40_000, interval: 50 } },
  },
});
