import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

export default defineConfig({
  test: { ...base.test, include: ["test/soak/*.suite.ts"], testTimeout: 60 * 60_000, hookTimeout: 300_000 },
});
