import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";
import { findNatsServer } from "../support/cluster-processes.mjs";

const natsServer = findNatsServer();
if (!natsServer) throw new Error("These tests need nats-server 2.9 or later: apt-get install nats-server");

export default defineConfig({
  test: {
    ...base.test,
    include: ["test/cluster/*.suite.ts"],
    provide: { natsServer },
    testTimeout: 90_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
