// The tests' PATH has no bubblewrap. test/e2e/sandbox has the tests with it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { toolUser } from "../../support/tool-user.ts";

test("without the sandbox's packages, a command asks, read-only has no shell, and the status names them", async () => {
  const s = await toolUser({ session: { permissions: "edit" } });
  const task = await s.start("shell", { command: "touch made" });
  expect((await s.answer("deny")).command).toBe("touch made");
  await s.wait(task);
  await s.call("session.configure", { permissions: "read-only" });
  expect(await s.use("shell", { command: "touch made" })).toContain("this task is read-only");
  expect(existsSync(join(s.workdir, "made"))).toBe(false);
  expect((await s.call("sandbox.status")).problem).toMatch(/bubblewrap and socat|only on Linux/);
});
