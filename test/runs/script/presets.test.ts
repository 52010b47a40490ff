import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { git, read, writeFiles } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { CART, confirm, META, shop, withWorker } from "../../support/scripts.ts";

const json = JSON.stringify;
const claim = (title, line, quotation) => ({
  title,
  file: "src/cart.js",
  line,
  severity: "high",
  evidence: `It has \`${quotation}\`.`,
  fix: "Mend it.",
});
const TRUE = claim("The first item is left out", 3, "let i = 1");
const FALSE = claim("Prices go through eval", 2, "eval(price)");
const readCart = uses("read_file", { path: "src/cart.js" });

/** Believes a claim if what it quotes is in the file that the tool really returned. */
function skeptic({ first, last, afterTool }) {
  if (!afterTool) return readCart;
  return json({ refuted: !last.includes(/It has `(.*)`/.exec(first)[1]), reason: "I read it." });
}

/** `stages` answers each prompt by its first words. */
const byOpening = (stages) => (request) =>
  Object.entries(stages).find(([opening]) => (request.first ?? request.prompt).startsWith(opening))[1](request);

/** Each reply comes in one piece, which is much quicker. */
const withModel = (stages) => mockModel(byOpening(stages), { chunkSize: 10_000 });
const withFunctions = (stages, workdir?) => withWorker(byOpening(stages), {}, { workdir });
const run = (s, name, args) => s.call("tools.workflow", { name, args });
const fails = () => "";

describe("audit", () => {
  test("/audit reports a true finding, a false one dies with the skeptics, and rounds stop when nothing is new", async () => {
    const model = await withModel({
      Audit: ({ afterTool }) => (afterTool ? json({ files_read: 1, findings: [FALSE, TRUE] }) : readCart),
      "Try to refute": skeptic,
    });
    const models = { ...model.config.models, workflow: "mock/worker" };
    const s = await embedded({ ...model.config, models }, { workdir: shop() });
    const { output } = await s.say(undefined, "/audit src depth=deep dimensions=bugs,leaks finder_model=mock/cheap");
    const detail = await s.call("workflow.wait", { run_id: /`(.*)`/.exec(output)[1] });
    expect(detail.run.result).toMatch(/Confirmed: 1. Refuted: 1. Rounds: 2.*first item.*cart.js:3.*upheld by 3 of 3/s);
    expect(detail.run.result).not.toContain(FALSE.title);
    // Two rounds of two finders, and three skeptics for each claim however often it was made.
    expect(detail.total).toBe(10);
    const used = new Set(model.requests.map(({ first, model }) => `${first.split(" ")[0]} ${model}`));
    expect([...used]).toEqual(["Audit cheap", "Try worker"]);
    expect(model.requests.at(-1).first).toContain("src/cart.js:2 Prices go through eval");
    expect((await s.call("subagents.handoff")).text).toContain("result.md");
  });

  const finds = (...findings) => ({ Audit: () => ({ files_read: 1, findings }) });

  test("a finding needs a strict majority, and is unverified if failed skeptics could have given it one", async () => {
    let votes = [];
    const s = await withFunctions({ ...finds(TRUE), "Try to refute": () => votes.shift() });
    for (const [depth, given, confirmed, unverified] of [
      ["normal", "yes yes", 1, 0],
      ["normal", "yes no", 0, 0],
      ["normal", "yes fails", 0, 1],
      ["normal", "no fails", 0, 0],
      ["deep", "yes no yes", 1, 0],
      ["deep", "yes no fails", 0, 1],
    ]) {
      votes = given.split(" ").map((vote) => (vote === "fails" ? "" : { refuted: vote === "no", reason: "" }));
      const { result } = await run(s, "audit", { depth, dimensions: ["bugs"], format: "json" });
      const outcome = [result.findings.length, result.unverified.length, result.complete];
      expect(outcome, given).toEqual([confirmed, unverified, !unverified]);
    }
  });

  test("the ranker orders and merges, and can lose nothing", async () => {
    const s = await withFunctions({
      ...finds(claim("a", 1), claim("b", 1), claim("c", 3), claim("d", 4)),
      "Try to refute": () => ({ refuted: false, reason: "" }),
      Rank: () => ({ groups: [[3, 1], [99], [3]] }),
    });
    const { result } = await run(s, "audit", { depth: "quick", format: "json" });
    expect(result.findings.map(({ title, also }) => [title, ...also])).toEqual([
      ["c", "src/cart.js:1 a"],
      ["b"],
      ["d"],
    ]);
  });

  test("failed finders, or a target that isn't there, are never a clean result", async () => {
    const s = await withFunctions({
      Audit: ({ prompt }) =>
        prompt.includes("broken") ? "" : { files_read: +!prompt.includes("gone/"), findings: [] },
    });
    const audit = (dimensions, target?) => run(s, "audit", { dimensions, target });
    expect((await audit(["fine"])).result).toContain("Nothing was found");
    const { result } = await audit(["fine", "broken"]);
    expect(result).toMatch(/incomplete.*The finder for broken failed/s);
    expect(result).not.toContain("Nothing was found");
    expect((await audit(["broken"])).error).toContain("Every finder failed");
    expect((await audit(["fine"], "gone/")).error).toContain("nothing was audited");
  });

  test('"the diff" is all that changed since the merge base, and an empty one is an error', async () => {
    const prompts = [];
    const workdir = shop();
    const s = await withFunctions(
      { Audit: ({ prompt }) => prompts.push(prompt) && { files_read: 1, findings: [] } },
      workdir,
    );
    expect((await run(s, "audit", { target: "the diff" })).error).toContain("no file differs from main");
    git(workdir, "checkout", "-qb", "topic");
    git(writeFiles(workdir, { "committed.js": "1" }), "add", "-A");
    git(workdir, "commit", "-qm", "More");
    writeFiles(workdir, { "src/cart.js": "2", "new.js": "3" });
    await run(s, "audit", '"the diff" depth=quick');
    expect(prompts[0].match(/^- .*/gm)).toEqual([
      "- committed.js (added)",
      "- src/cart.js (changed)",
      "- new.js (untracked)",
    ]);
  });
});

test("each preset refuses bad arguments, and starts nothing", async () => {
  const s = await withFunctions({});
  await expect(run(s, "audit", { dept: "deep" })).rejects.toThrow('Did you mean "depth"');
  await expect(run(s, "investigate", { breadth: "huge" })).rejects.toThrow(/question.*breadth/s);
  await expect(run(s, "panel", { question: "x", n: 6 })).rejects.toThrow("args.n");
  await expect(run(s, "implement", {})).rejects.toThrow("args.spec");
  await expect(s.say(undefined, "/panel")).rejects.toThrow("Usage: /panel QUESTION");
  expect((await s.say(undefined, "/workflow audt")).error).toContain('Did you mean "audit"');
  expect((await s.call("workflow.list")).runs).toEqual([]);
});

test("the mode and budget that a slash command is sent with hold for what it starts", async () => {
  const s = await withFunctions({ Propose: () => ({ title: "t", plan: "p" }), Score: fails });
  const ended = async (command, bounds) => {
    const { output } = await s.say(undefined, command, bounds);
    return s.call("workflow.wait", { run_id: /`(.*)`/.exec(output)[1] });
  };
  expect(await ended("/panel Why?", { budget: { tasks: 2 } })).toMatchObject({ completed: 2 });
  writeFiles(s.workdir, { "write.js": `${META} await agent("x", { allowedTools: ["Edit"] });` });
  await s.call("session.configure", { permissions: "full" });
  expect((await ended("/workflow write.js", { permissions: "read-only" })).run.error).toContain("run is read-only");
});

describe("investigate", () => {
  const angles = () => json({ angles: ["total", "absent", "spare"].map((title) => ({ title, brief: "Look." })) });

  test("readers cite what they found, and the answer says which of them failed", async () => {
    const model = await withModel({
      Split: angles,
      Investigate({ first, afterTool, last }) {
        if (first.includes("Your angle: absent")) return "";
        if (!afterTool) return uses("grep", { pattern: "function total" });
        return json({ facts: [{ fact: "It is a loop.", source: /^[^:]+:\d+/.exec(last)[0] }] });
      },
      Answer: ({ first }) => `So: ${/^- (.*)/m.exec(first)[1]}`,
    });
    const s = await embedded(model.config, { workdir: shop() });
    const { result, summary } = await run(s, "investigate", { question: "How is it summed?", breadth: "focused" });
    expect(result).toBe(
      '**This answer is incomplete.** The reader for "absent" failed.\n\nSo: It is a loop. (src/cart.js:1)',
    );
    expect(summary).toMatchObject({ total: 4, failed: 1 });
  });

  test("with no reader left there is no answer", async () => {
    const s = await withFunctions({ Split: angles, Investigate: fails });
    expect((await run(s, "investigate", { question: "?", breadth: "focused" })).error).toContain("Every reader failed");
  });
});

describe("panel", () => {
  test("judges read the proposals in different orders, and their scores pick the leader", async () => {
    const view = (speed) => ({ weakness: "w", best_idea: "i", scores: { speed, "a|b": 3 } });
    const model = await withModel({
      Propose: ({ first, afterTool, last }) =>
        afterTool ? json({ title: /Your lens: (\w+)/.exec(first)[1], plan: last }) : readCart,
      Score: ({ first }) => json({ A: view(1), B: view(first.includes("build it") ? 2 : 5) }),
      Recommend: ({ first }) => `Take ${/(\w) leads/.exec(first)[1]}.`,
    });
    const s = await embedded(model.config, { workdir: shop() });
    const { result } = await run(s, "panel", { question: "How to sum?", n: 2, criteria: ["speed", "a|b"] });
    expect(result).toMatch(/^Take B\..*a\\\|b.*B: most \| most robust \| 4.0 \| 3.0 \| 3.5 \|\n\| A: simplest/s);
    const judges = model.requests.filter(({ first }) => first.startsWith("Score"));
    expect(judges.map(({ first }) => /id="(\w)"/.exec(first)[1]).sort()).toEqual(["A", "A", "B"]);
    expect(judges[0].first).toContain("items[i].price");
  });

  test("with no judge left nothing is recommended", async () => {
    const s = await withFunctions({ Propose: () => ({ title: "t", plan: "p" }), Score: fails });
    expect((await run(s, "panel", { question: "?" })).error).toContain("Every judge failed");
  });
});

describe("implement", () => {
  const CHECK = `import { total } from "./src/cart.js";\nif (total([{ price: 2 }]) !== 2) throw new Error("wrong total");\n`;
  const stream = (name, ...files) => ({ name, files, work: "Do it." });
  const APART = [stream("code", "src"), stream("test", "check.js")];
  const mend = uses("edit_file", { path: "src/cart.js", old_text: "i = 1", new_text: "i = 0" });
  const done = json({ done: "Done.", left: [] });

  async function implement({ blueprints = [APART], fixes = true } = {}) {
    const model = await withModel({
      Someone: ({ afterTool, last }) => (afterTool ? last : readCart),
      "Write the blueprint": () =>
        json({ contracts: "c", workstreams: blueprints.shift(), test_command: "node check.js" }),
      // This builder strays into the other's file, and leaves its own as it was.
      'Build the workstream "code"': ({ afterTool, last }) =>
        afterTool ? json({ done: last, left: [] }) : uses("write_file", { path: "check.js", content: "" }),
      Build: ({ afterTool }) => (afterTool ? done : uses("write_file", { path: "check.js", content: CHECK })),
      Audit: () => json({ files_read: 2, findings: [TRUE, FALSE] }),
      "Try to refute": skeptic,
      Mend: ({ afterTool }) => (afterTool || !fixes ? done : mend),
      Judge: () => json({ unmet: [], summary: "All there." }),
    });
    const s = await embedded(model.config, { workdir: shop() });
    const { output } = await s.say(undefined, "/implement Count every item depth=quick");
    expect(await confirm(s)).toContain("may edit files and run any command");
    const run_id = /`(.*)`/.exec(output)[1];
    const ended = async () => (await s.call("workflow.wait", { run_id })).run;
    const resume = () => s.call("workflow.resume", { run_id }).then(ended);
    const asked = (opening) => model.requests.filter(({ first }) => first.startsWith(opening));
    return { ...(await ended()), asked, resume, workdir: s.workdir };
  }

  test("asks once, keeps builders to their files, fixes what survives review, and passes the gate", async () => {
    const { result, asked, workdir } = await implement({ blueprints: [[stream("a", "x"), stream("b", "x")], APART] });
    expect(result).toMatch(/^# Implemented\n\n`node check.js` passes.*check.js is not yours to change/s);
    expect([read(workdir, "src/cart.js"), read(workdir, "check.js")]).toEqual([CART.replace("= 1", "= 0"), CHECK]);
    expect(asked("Write the blueprint")[1].first).toContain('"a" (x) and "b" (x) overlap');
    expect(asked("Build")[0].tools).not.toContain("shell");
    expect(asked("Mend")[0].first).toMatch(/first item is left out.*wrong total/s);
    expect(asked("Mend")[0].first).not.toContain(FALSE.title);
  });

  test("workstreams that overlap or leave the directory are refused, and nothing is built", async () => {
    const bad = [stream("a", "./src//", "../up.js"), stream("b", "SRC/cart.js", "src2", "lib/*.js")];
    const { status, error, asked, workdir } = await implement({ blueprints: [bad, bad] });
    expect(error.split("\n").slice(1)).toEqual([
      '- "../up.js" is not a plain path inside the working directory.',
      '- "a" (./src//) and "b" (SRC/cart.js) overlap.',
      '- "lib/*.js" is not a plain path inside the working directory.',
    ]);
    expect([status, asked("Build"), readdirSync(workdir)]).toEqual(["failed", [], [".git", "package.json", "src"]]);
  });

  test("failing tests fail the gate, whatever the models say, until they are mended", async () => {
    const { status, error, resume, asked, workdir } = await implement({ fixes: false });
    expect([status, error]).toEqual(["failed", expect.stringMatching(/The gate failed.*wrong total/s)]);
    expect((await resume()).status).toBe("failed");
    writeFiles(workdir, { "src/cart.js": CART.replace("= 1", "= 0") });
    expect([(await resume()).status, asked("Mend").length]).toEqual(["completed", 1]);
  });

  test("an unmet requirement fails the gate, and with no tests a change is unverified", async () => {
    const verdicts = [["No docs."], []];
    const stages = {
      Someone: () => "Seen.",
      "Write the blueprint": () => ({ contracts: "c", workstreams: APART, test_command: "" }),
      Build: () => done,
      Audit: () => ({ files_read: 2, findings: [] }),
      Judge: () => ({ unmet: verdicts.shift(), summary: "s" }),
    };
    const s = await withWorker(byOpening(stages), {}, { session: { permissions: "full" } });
    const args = { spec: "Count every item", depth: "quick" };
    expect((await run(s, "implement", args)).error).toContain("not met:\n- No docs.");
    expect((await run(s, "implement", args)).result).toContain("Implemented, but unverified");
  });
});
