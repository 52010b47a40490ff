import { expect, test } from "vitest";
import { read, writeFiles } from "../support/files.ts";
import { rookery, served } from "../support/hosts.ts";

test("a command says when the host of the last release still runs", async () => {
  const s = await served();
  const run = () => rookery(["ps"], { home: s.home, cwd: s.workdir });
  expect((await run()).stderr).toBe("");
  writeFiles(s.home, { "serve.json": JSON.stringify({ ...JSON.parse(read(s.home, "serve.json")), version: "0.1.0" }) });
  expect((await run()).stderr).toContain("`rookery restart` switches over");
});
