import { cpSync } from "node:fs";
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { ROOT, read, writeFiles } from "../support/files.ts";
import { echo } from "../support/hosts.ts";
import { mockModel, uses } from "../support/model.ts";
import { needs, step, stepHost } from "../support/steps.ts";

const EXAMPLES = join(ROOT, "examples", "workflows");

test("a file as people save it gives the same result as a clean one", async () => {
  const s = await stepHost({ agents: [echo] });
  const workflow = { steps: [step("a", "é // one\ntwo"), step("b", "<${a}>", needs("a"))] };
  const [json, yaml] = [JSON.stringify(workflow, null, 2), stringify(workflow)];
  const windows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
  const files = {
    "windows.json": windows(json),
    "comments.json": `// Top\n${json.replace('"steps"', '/* why */ "steps"').replace(/\}\n {2}\]/, "},\n],")}`,
    "my files/a copy.yml": windows(`# Top\n---\n${yaml}`),
    "UPPER.YAML": yaml,
    "blank.yaml": `description:\nexecutionMode: streaming\n${yaml}`,
  };
  writeFiles(s.workdir, files);
  for (const name of Object.keys(files)) expect((await s.runNamed(name)).result, name).toBe("<é // one\ntwo>");
});

test("a wrong file gets file, line and cause, and nothing runs", async () => {
  const s = await stepHost({ agents: [echo] });
  const head = "steps:\n  - { id: scan, agent: echo, task: x }\n  - id: next\n    task: x\n";
  const cases = [
    ["    agent: ecoh", /:5:5: .*no agent "ecoh". Did you mean "echo"/],
    ["    agent: echo\n    need: [scan]", /:6:5: .*Did you mean "needs"/],
    ["    agent: echo\n    needs: [scna]", /:6:5: .*Did you mean "scan"/],
    ["    agent: echo\n    needs: [next]", /:6:5: .*cycle: next → next/],
    ['    agent: echo\n    input: { a: "${scan.x}" }', /:6:5: .*"scan", which is not among its ancestors/],
    ['    agent: echo\n    when: { "=>": [1, 2] }', /:6:5: .*"=>" is no operator/],
    ["    agent: echo\n    when: { var: count }", /:6:5: .*reads "count", which is no step/],
    ["    agent: echo\n    schema: { type: objcet }", /:6:5: .*objcet/],
    ["    agent: gpu\n    remote: true", /:5:5: .*needs a worker/],
    ["    workflow: absent", /:5:5: .*no workflow "absent"/],
    ["    agent: echo\n    task: again", /:6:5: not valid YAML: the key "task" is given twice/],
    ["\tagent: echo", /:5:1: not valid YAML: Tabs/],
  ];
  for (const [tail, cause] of cases) {
    writeFiles(s.workdir, { "bad.yaml": `${head}${tail}\n` });
    await expect(s.start("bad.yaml")).rejects.toThrow(new RegExp(`bad.yaml${cause.source}`));
  }
  writeFiles(s.workdir, { "bad.json": '{\n  "steps": [\n    {"id": "a" "agent": "echo"}\n  ]\n}' });
  await expect(s.start("bad.json")).rejects.toThrow("bad.json:3:16: not valid JSON: comma expected");
  expect((await s.call("tasks.list")).tasks).toEqual([]);
});

test("a name finds the project's file once it is trusted, then the home's; a broken file hides no other", async () => {
  const s = await stepHost({ agents: [echo] });
  writeFiles(s.home, {
    "workflows/check.json": { steps: [step("a", "home")] },
    "workflows/file.json": { name: "declared", steps: [step("a", "declared")] },
    "workflows/broken.json": "{",
  });
  expect([(await s.runNamed("check")).result, (await s.runNamed("declared")).result]).toEqual(["home", "declared"]);
  writeFiles(s.workdir, { ".carina/workflows/check.json": { steps: [step("a", "project")] } });
  await expect(s.start("check")).rejects.toThrow("not trusted yet");
  await s.trust();
  expect((await s.runNamed("check")).result).toBe("project");
  await expect(s.start("chekc")).rejects.toThrow('Did you mean "check"?');
  const { workflows } = await s.call("workflow.definitions");
  expect(workflows.filter(({ error }) => error)).toMatchObject([{ name: "broken" }]);
});

test("the swarm example reviews each area that its planner names, and its report hears their findings", async () => {
  const finding = { channel: "findings", payload: "a.ts:1 divides by zero" };
  const model = await mockModel(({ first, afterTool, last }) => {
    if (first.startsWith("Review api")) return afterTool ? "done" : uses("swarm_publish", finding);
    if (first.startsWith("Report")) return afterTool ? last : uses("swarm_receive");
    const report = { ...needs("api"), agent: "verifier", consumes_channel: ["findings"] };
    return JSON.stringify({
      spawn_steps: [step("api", "Review api", { agent: "reviewer" }), step("report", "Report", report)],
    });
  });
  const s = await stepHost(model.config);
  cpSync(EXAMPLES, join(s.home, "workflows"), { recursive: true });
  const run = await s.call("tools.workflow", { workflow: "swarm-review", task: "division", wait: true });
  expect(run.status).toBe("completed");
  expect(JSON.stringify(run.terminal_outputs)).toContain(finding.payload);
});

test("the examples are valid, and the published schema is current and takes them", async () => {
  const s = await stepHost((await mockModel(() => "ok")).config);
  cpSync(EXAMPLES, join(s.home, "workflows"), { recursive: true });
  for (const workflow of ["review", "fix", "release-notes", "swarm-review"])
    expect((await s.call("workflow.validate", { workflow })).errors).toEqual([]);
  const published = JSON.parse(read(ROOT, "protocol", "workflow.schema.json"));
  expect(published, "run `npm run generate`").toEqual((await s.call("workflow.schema")).schema);
  const fits = (value) => new Validator(published, { defaultDraft: "7" }).validate(value).valid;
  expect(["review.yaml", "fix.yaml"].map((name) => fits(parse(read(EXAMPLES, name))))).toEqual([true, true]);
  const wrong = [{ id: "a", agent: "x" }, step("a", "x", { need: [] }), step("a", "x", { kind: "other" })];
  expect(wrong.map((each) => fits({ steps: [each] }))).toEqual([false, false, false]);
});
