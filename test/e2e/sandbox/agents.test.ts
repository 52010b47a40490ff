import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gitRepo, tempDir } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { outsideServer, sandboxPath } from "./support.ts";

/** An agent that never asks: it runs its prompt. */
async function neverAsks(permissions, sandbox, PATH = sandboxPath()) {
  const HOME = tempDir({ "private.txt": "the user's diary", ".agent/settings": "its settings" });
  const agents = [{ name: "runner", kind: "cli", command: "bash", args: ["-c", "{prompt}"], sandbox }];
  const s = await embedded({ agents }, { workdir: gitRepo(), session: { permissions }, env: { HOME, PATH } });
  return { ...s, HOME, run: async (prompt) => s.wait(await s.spawn("runner", prompt)) };
}

test.for([
  ["read-only", false, ""],
  ["ask", false, ""],
  ["edit", true, ""],
  ["full", true, "the user's diary"],
])("in %s, the sandbox binds an agent that never asks", async ([mode, writes, sees]) => {
  const s = await neverAsks(mode, true);
  expect((await s.run("touch made; cat ~/private.txt; echo .")).output).toBe(`${sees}.`);
  expect(existsSync(join(s.workdir, "made"))).toBe(writes);
});

test("an agent has its own settings, state and model's host, even in read-only", async () => {
  const server = await outsideServer();
  const s = await neverAsks("read-only", {
    hosts: [server.host],
    read: ["~/.agent/settings"],
    write: ["~/.agent/state/"],
  });
  const { output } = await s.run(
    `echo x > ~/.agent/settings; cat ~/.agent/settings; touch ~/.agent/state/kept; curl -s ${server.url}`,
  );
  expect(output).toBe("its settingsserved");
  expect(existsSync(join(s.HOME, ".agent/state/kept"))).toBe(true);
});

test("without the sandbox, an agent that needs it doesn't start", async () => {
  const s = await neverAsks("edit", true, process.env.PATH);
  expect(await s.run("touch made")).toMatchObject({ status: "failed", error: expect.stringContaining("bubblewrap") });
  expect(existsSync(join(s.workdir, "made"))).toBe(false);
});
