import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

export default defineConfig({
  test: { ...base.test, include: ["test/model/*.suite.ts"], globalSetup: "test/model/server.ts", testTimeout: 300_000 },
});
