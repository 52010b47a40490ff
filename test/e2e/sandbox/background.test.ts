import { expect, test } from "vitest";
import { tempDir } from "../../support/files.ts";
import { sandboxed } from "./support.ts";

test("a background command runs in the sandbox, and the agent is told that its ports are private", async () => {
  const s = await sandboxed("edit", { workdir: tempDir() });
  const output = await s.use("shell", { command: "echo up; sleep 1000", background: true });
  expect(output).toMatch(/other commands can't reach its ports.*\[Still running\]/s);
});
