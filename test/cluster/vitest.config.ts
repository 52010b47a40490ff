import { defineConfig } from "vitest/config";
import { findProgram } from "../../src/agents/programs.ts";
import base from "../../vitest.config.ts";
import { findNatsServer } from "../support/cluster-processes.mjs";

const natsServer = findNatsServer();
const openssl = findProgram("openssl", process.env, "/");
if (!natsServer || !openssl) throw new Error("These tests need nats-server 2.9 or later, and openssl.");

export default defineConfig({
  test: {
    ...base.test,
    include: ["test/cluster/*.suite.ts"],
    provide: { natsServer, openssl },
    testTimeout: 90_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
