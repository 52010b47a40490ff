import { expect, test } from "vitest";
import { outsideServer, sandboxed } from "./support.ts";

test("a command that can't reach a local server is told to ask for that address, not to leave", async () => {
  const server = await outsideServer();
  const s = await sandboxed("edit");
  const command = `curl -sS ${server.url}`;
  for (const each of [command, `node -e 'fetch("${server.url}")'`]) {
    const output = await s.shell(each);
    expect(output).toContain(`nothing listens on ${server.host}.`);
    expect(output).toMatch(/that address in "hosts"\.\]$/);
  }
  expect((await s.asked(command, { hosts: [server.host] })).output).toBe("served");
});
