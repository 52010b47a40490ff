// Runs before the tests' environment is cleaned, so it sees the developer's PATH.
import { findProgram } from "../../../src/agents/find-program.ts";
import { findNatsServer } from "../../support/cluster-processes.mjs";

export default function ({ provide }) {
  const natsServer = findNatsServer();
  const openssl = findProgram("openssl", process.env, "/");
  if (!natsServer || !openssl) throw new Error("These tests need nats-server 2.9 or later, and openssl.");
  provide("natsServer", natsServer);
  provide("openssl", openssl);
}
