import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { read } from "../../support/files.ts";
import { outsideServer, sandboxed } from "./support.ts";

describe.for(["read-only", "ask"])("in %s", (mode) => {
  test("a command runs unasked, and writes only a temporary directory of its own", async () => {
    const s = await sandboxed(mode);
    expect(await s.shell("git log --format=%s; echo kept > $TMPDIR/note; cat /tmp/note")).toBe("Start\nkept");
    expect(await s.shell("cat /tmp/note")).toContain("No such file");
    const refused = await s.shell("echo changed > README.md");
    expect(refused).toContain("The sandbox let this command write only /tmp.");
    expect(refused).toContain(mode === "ask" ? '"write": true' : "This task is read-only.");
    expect(read(s.workdir, "README.md")).toBe("# Sample\n");
  });
});

test("read-only refuses to write, to reach a host and to leave", async () => {
  const server = await outsideServer();
  const s = await sandboxed("read-only", { config: { allow: { hosts: [server.host] } } });
  for (const more of [{ write: true }, { outside: true }, { hosts: [server.host] }])
    expect(await s.shell("touch made", more)).toContain("Not allowed: this task is read-only.");
  expect(await s.shell(server.get)).toContain("blocked connections");
  expect([existsSync(join(s.workdir, "made")), server.hits]).toEqual([false, []]);
});

test("in ask, a command that writes asks, and its grant is no way out of the sandbox", async () => {
  const s = await sandboxed("ask");
  const command = "touch made; cat ~/private.txt";
  await s.asked(command, { write: true }, "deny");
  expect(existsSync(join(s.workdir, "made"))).toBe(false);
  const { card, output } = await s.asked(command, { write: true }, "allow_session");
  expect(card.description).toBe(`Run a command in the sandbox, and let it write ${s.workdir}`);
  expect(output).toContain("No such file");
  expect(existsSync(join(s.workdir, "made"))).toBe(true);
  expect(await s.shell(command, { write: true })).toContain("No such file");
  expect((await s.asked(command, { outside: true }, "deny")).output).toContain("The user denied this.");
});

test.for(["ask", "edit"])("in %s, a command asks to run outside", async (mode) => {
  const s = await sandboxed(mode);
  const { card, output } = await s.asked("cat ~/private.txt", { outside: true });
  expect(card).toMatchObject({
    command: "cat ~/private.txt",
    description: expect.stringContaining("outside the sandbox"),
  });
  expect(output).toBe("the user's diary");
});

test("full has no sandbox", async () => {
  const s = await sandboxed("full");
  expect(await s.shell("cat ~/private.txt; touch .git/made")).toBe("the user's diary");
});

test("a host is blocked by name, and can be asked for once or for the session", async () => {
  const [server, other] = [await outsideServer(), await outsideServer()];
  const s = await sandboxed("edit");
  expect(await s.shell(`curl -sS ${server.url}`)).toContain("[Exit code 7]");
  expect(await s.shell(server.get)).toContain(`The sandbox blocked connections to ${server.host}. To ask`);
  expect(await s.shell(server.get, { hosts: ["*"] })).toContain("is not a host");
  expect(server.hits).toEqual([]);
  const { card, output } = await s.asked(server.get, { hosts: [server.host] });
  expect(card.description).toBe(`Let a command in the sandbox connect to ${server.host}: ${server.get}`);
  expect(output).toBe("served");
  expect(await s.shell(server.get)).toContain("blocked connections");
  await s.asked(server.get, { hosts: [server.host] }, "allow_session");
  expect(await s.shell(server.get)).toBe("served");
  expect(await s.shell(other.get)).toContain("blocked connections");
  expect(other.hits).toEqual([]);
});

test("allow.hosts is reached unasked, and deny.hosts wins", async () => {
  const [allowed, denied] = [await outsideServer(), await outsideServer()];
  const config = { allow: { hosts: [allowed.host, denied.host] }, deny: { hosts: [denied.host] } };
  const s = await sandboxed("edit", { config });
  expect(await s.shell(allowed.get)).toBe("served");
  expect(await s.shell(`curl -sS ${allowed.url}; curl -s ${denied.url}`)).toMatch(/^served\n/);
  expect(await s.shell(denied.get)).toContain("blocked connections");
  expect(denied.hits).toEqual([]);
});
