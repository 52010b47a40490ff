import { join } from "node:path";
import { expect, test } from "vitest";
import { embedded } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

const odd = { command: process.execPath, args: [join(import.meta.dirname, "../../support/odd-mcp-server.mjs")] };

test.each(["anthropic", "openai"])("tools that break the MCP specification can be called: %s", async (api) => {
  const model = await mockModel(
    ({ afterTool, last }) => (afterTool ? last : uses("mcp__odd__untyped", { word: "plum" })),
    { api },
  );
  const s = await embedded({ ...model.config, mcpServers: { odd } }, { session: { permissions: "full" } });
  expect((await s.spawn("general", "x", { wait: true })).output).toContain("untyped got plum");
  expect(model.requests[0].tools.filter((name) => name.startsWith("mcp")).sort()).toEqual(
    ["bare", "draft3", "lists", "sound", "untyped"].map((name) => `mcp__odd__${name}`),
  );
  expect(model.refusals).toEqual([]);
});
