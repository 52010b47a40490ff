import { defineConfig } from "vitest/config";

// No clean environment here: npm needs the developer's, and each test builds its own for Rookery.
export default defineConfig({
  test: { include: ["test/install/*.suite.ts"], testTimeout: 600_000, hookTimeout: 600_000 },
});
