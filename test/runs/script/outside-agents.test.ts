import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, read } from "../../support/files.ts";
import { embedded, scripted } from "../../support/hosts.ts";
import { CART, confirm, shop } from "../../support/scripts.ts";

test("the presets and research run on an ACP agent, which gets to write only as a builder", async () => {
  const args = [join(ROOT, "test", "support", "preset-agent.mjs")];
  const agents = [scripted("acp", [], { args, readOnly: undefined, preset: "gemini" })];
  const s = await embedded({ agents, defaultAgent: "acp" }, { workdir: shop() });
  const run = async (name, args) => {
    const { result, error } = await s.call("tools.workflow", { name, args });
    return error ?? result;
  };
  expect(await run("audit", { depth: "quick", dimensions: ["bugs"] })).toMatch(
    /Confirmed: 1. Refuted: 1.*1\. First item\. Refused\./s,
  );
  expect(await run("investigate", { question: "?", breadth: "focused" })).toBe(
    "export function total(items) { (src/cart.js:1)",
  );
  expect(await run("panel", { question: "?", n: 2, criteria: ["risk"] })).toMatch(/^Take B\..*most robust \| 4.0/s);
  const { output, artifacts } = await s.call("tools.research", { task: "How is it summed?" });
  expect([output, artifacts]).toEqual([expect.stringMatching(/Refused\..*How is it summed\?$/s), []]);
  expect(output).not.toContain("write_artifact");
  await expect(s.call("tools.research", { task: "?", web: true })).rejects.toThrow("is no builtin agent");
  expect(read(s.workdir, "src/cart.js")).toBe(CART);

  const { run_id } = await s.call("workflow.run", { workflow: "implement", input: "Count every item depth=quick" });
  await confirm(s);
  const { result, error } = (await s.call("workflow.wait", { run_id })).run;
  expect(error ?? result).toMatch(/^# Implemented\n.*passes.*code \(src\): Written.*Confirmed: 0. Refuted: 2/s);
  expect(read(s.workdir, "src/cart.js")).toBe(CART.replace("i = 1", "i = 0"));
});
