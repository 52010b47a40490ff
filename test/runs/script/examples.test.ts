import { join } from "node:path";
import { expect, test } from "vitest";
import { gitRepo, ROOT, read, tempDir, writeFiles } from "../../support/files.ts";
import { embedded, fn } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { withWorker } from "../../support/scripts.ts";

const run = (s, name, args) =>
  s.call("tools.workflow", { name: join(ROOT, "examples", "scripts", `${name}.js`), args });

test("audit-files drops a finding that either skeptic refutes, and names the files that went unchecked", async () => {
  const s = await withWorker(({ prompt }) => {
    if (prompt.startsWith("Try")) return { refuted: /guarded\nRead what runs before/.test(prompt) };
    if (prompt.includes("broken.js")) return "";
    return prompt.includes("clean.js") ? [] : ["open", "guarded"].map((claim, line) => ({ line, claim }));
  });
  const { result, summary } = await run(s, "audit-files", { files: ["clean.js", "users.js", "broken.js"] });
  expect(result).toEqual({
    findings: [{ file: "users.js", line: 0, claim: "open", verified: true }],
    unchecked: ["broken.js"],
  });
  expect(summary.total).toBe(7);
});

test("review-changes reviews only what changed, and merges all reviews", async () => {
  const workdir = writeFiles(gitRepo(), { "src/api.js": "changed", "new.js": "new" });
  const review = ({ prompt }) =>
    prompt.startsWith("Merge")
      ? JSON.parse(prompt.split("\n")[1]).reverse()
      : [{ where: /in (\S+)/.exec(prompt)[1], bug: "b", severity: "low" }];
  const { result } = await run(await withWorker(review, {}, { workdir }), "review-changes");
  expect([result.bugs.map(({ where }) => where), result.unreviewed]).toEqual([["new.js", "src/api.js"], []]);
});

test("fix-until-green goes on until the check passes, or until two rounds change nothing", async () => {
  const model = await mockModel(({ first, afterTool }) => {
    const [, error] = /^(bad\d)$/m.exec(first) ?? [];
    return afterTool || !error ? "Done." : uses("edit_file", { path: "a.txt", old_text: error, new_text: "good" });
  });
  const workdir = tempDir({ "a.txt": "bad1\nbad2\n" });
  const s = await embedded(model.config, { workdir, session: { permissions: "full" } });
  expect((await run(s, "fix-until-green", { command: "! grep bad a.txt" })).result).toEqual({ passed: true, fixes: 2 });
  expect(read(workdir, "a.txt")).toBe("good\ngood\n");
  expect((await run(s, "fix-until-green", { command: "false" })).error).toContain("Gave up after 2 rounds");
});

test("cross-check summarises only the claims that were verified", async () => {
  const s = await withWorker(({ prompt }) => {
    if (prompt.startsWith("Read")) return [`from ${/only (\w+)/.exec(prompt)[1]}`];
    if (prompt.startsWith("Summarise")) return prompt.match(/from (docs|CHANGELOG|src)/g).join();
    return prompt.includes("from CHANGELOG") ? "" : { holds: prompt.includes("from src"), evidence: "e" };
  });
  expect((await run(s, "cross-check", { question: "How long?" })).result).toMatchObject({
    answer: "from src",
    refuted: [{ claim: "from docs" }],
    unverified: [{ claim: "from CHANGELOG" }],
  });
});

test("hunt-races verifies each suspect once, and stops after two rounds with nothing new", async () => {
  const s = await withWorker(({ prompt }) => {
    if (prompt.startsWith("Verify")) return { real: prompt.includes("b.js") };
    return [{ where: prompt.includes("a.js:1") ? "b.js:2" : "a.js:1", interleaving: "i" }];
  });
  const { result, summary } = await run(s, "hunt-races", { path: "src/sync" });
  expect(result).toMatchObject({ races: [{ where: "b.js:2" }], rounds: 4, exhausted: true });
  expect(summary.total).toBe(4 * 3 + 2);
});

test("pick-a-plan has another agent judge, and recommends the highest total", async () => {
  const judge = fn("judge-2", ({ prompt }) => ({ reason: "r", score: prompt.includes("speed plan") ? 9 : 4 }));
  const drafter = fn("w", ({ prompt }) => `${/puts (\w+)/.exec(prompt)[1]} plan`);
  const s = await embedded({ agents: [drafter, judge], models: { workflow: "w" } });
  const { result } = await run(s, "pick-a-plan", { goal: "Move it", judge: "judge-2" });
  expect(result).toMatchObject({
    recommended: { plan: "speed plan", total: 27 },
    others: [{ total: 12 }, { total: 12 }],
  });
});
