import { expect, test } from "vitest";
import { connect } from "../../protocol/connect.ts";
import { patiently } from "../../src/cli/follow.ts";
import { startHost } from "../support/hosts.ts";

test("a wait is not tried again once its own client has closed, so the command can exit", async () => {
  const { home } = await startHost({}, { listen: { port: 0 } });
  const client = await connect({ home });
  await new Promise((resolve) => {
    client.onConnection(resolve);
    client.close();
  });
  let tries = 0;
  const waiting = patiently(() => {
    tries++;
    return client.call("system.ping");
  });
  await expect(waiting).rejects.toThrow("This client is closed.");
  expect(tries).toBe(1);
});
