import { expect, test } from "vitest";
import { writeFiles } from "../support/files.ts";
import { calling, line, on, withFlows } from "../support/flows.ts";
import { echo, embedded, fn, latch } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";
import { runScript, withWorker } from "../support/scripts.ts";
import { needs, stepHost } from "../support/steps.ts";

/** An agent that notes its prompts, and fails on those in `broken`. */
function recorder(reply = (prompt) => prompt) {
  const heard = [];
  const broken = new Set();
  const run = ({ prompt }) => {
    heard.push(prompt);
    if (broken.has(prompt)) throw new Error(`${prompt} broke`);
    return reply(prompt);
  };
  return {
    run,
    broken,
    take: () => heard.splice(0),
    agents: [fn("w", run), fn("loud", (t) => t.prompt.toUpperCase()), echo],
  };
}
const step = (id, task = id, more = {}) => ({ id, agent: "w", task, ...more });
const cite = (id) => `\${${id}}`;

async function redo(s, run_id, node, more = {}) {
  const going = await s.call("workflow.redo", { run_id, node, ...more });
  return (await s.call("workflow.wait", { run_id: going.run_id })).run;
}

test("a redo runs the node and its dependents only, and the user's changes last", async () => {
  const w = recorder();
  const s = await stepHost({ agents: w.agents });
  w.broken.add("other");
  const steps = [
    step("a"),
    step("b", `b ${cite("a")}`, needs("a")),
    step("c", `c ${cite("b")}`, needs("b")),
    step("other"),
  ];
  const { id } = await s.run(steps);
  // The other failure stays, and doesn't hold the redo back.
  await expect(redo(s, id, "b")).rejects.toThrow("never ran");
  await redo(s, id, "a");
  expect(w.take()).toEqual(["a", "other", "a", "b a", "c b a"]);
  expect(await redo(s, id, "b", { prompt: "new" })).toMatchObject({
    status: "failed",
    result: "c new",
  });
  expect(w.take()).toEqual(["new", "c new"]);
  await s.restart();
  expect((await redo(s, id, "b", { agent: "loud" })).result).toBe("c NEW");
  // Its prompt was written for the old input, and its agent was not.
  expect((await redo(s, id, "a", { prompt: "z" })).result).toBe("c B Z");
  expect(w.take()).toEqual(["c NEW", "z", "c B Z"]);
  expect((await redo(s, id, "other", { prompt: "mended" })).status).toBe("completed");
  expect(w.take()).toEqual(["mended"]);
});

test("a step that lacks a field is mended at either end", async () => {
  const s = await stepHost({ agents: recorder().agents });
  const steps = [step("a", '{"x": 1}'), step("b", cite("a.y"), needs("a"))];
  const [first, second] = [await s.run(steps), await s.run(steps)];
  expect(first.status).toBe("failed");
  expect(await redo(s, first.id, "a", { prompt: '{"y": 2}' })).toMatchObject({ status: "completed", result: "2" });
  expect(await redo(s, second.id, "b", { prompt: "3" })).toMatchObject({ status: "completed", result: "3" });
});

test("a spent budget is raised, undone work still counts, and a refused redo undoes nothing", async () => {
  const w = recorder();
  const s = await stepHost({ agents: w.agents });
  const { id } = await s.run([step("a"), step("b", "b", needs("a"))], {}, { budget: { tasks: 2, seconds: 600 } });
  for (const [more, cause] of [
    [{}, "budget.tasks is 2 (2 used"],
    [{ agent: "nobody", budget: { tasks: 9 } }, "nobody"],
    [{ node: "c" }, 'no node "c"'],
  ])
    await expect(redo(s, id, "a", more)).rejects.toThrow(cause);
  expect(await s.statuses(id)).toEqual({ a: "completed", b: "completed" });
  expect((await redo(s, id, "a", { budget: { tasks: 3 } })).error).toContain("budget.tasks is 3 (3 used");
  await s.call("workflow.resume", { run_id: id, budget: { tasks: 4 } });
  await s.waitFor(id);
  await s.restart();
  expect(await s.waitFor(id)).toMatchObject({ status: "completed", budget: { tasks: 4, seconds: 600 } });
  expect(w.take()).toEqual(["a", "b", "a", "b"]);
});

test("a run that is going on takes no redo, and a generator's old steps go away", async () => {
  const gate = latch();
  const batch = (id) => JSON.stringify({ spawn_steps: [step(id)] });
  const s = await stepHost({
    agents: recorder((prompt) => gate.then(() => batch(prompt === "plan" ? "old" : "new"))).agents,
  });
  const id = await s.startSteps([step("plan", "plan", { kind: "generator" })]);
  await expect(redo(s, id, "plan")).rejects.toThrow("is running");
  gate.open();
  await s.waitFor(id);
  await redo(s, id, "plan", { prompt: "think again" });
  expect(await s.statuses(id)).toEqual({ plan: "completed", new: "completed" });
});

test("a redo inside a sub-workflow goes on through the run around it", async () => {
  const w = recorder();
  const s = await stepHost({ agents: w.agents });
  writeFiles(s.workdir, { "inner.json": { steps: [step("x"), step("y", "y", needs("x"))] } });
  const { id } = await s.run([
    { id: "sub", workflow: "./inner.json" },
    step("end", `end ${cite("sub")}`, needs("sub")),
  ]);
  const [{ sub_run_id }] = await s.nodes(id);
  w.take();
  expect(await redo(s, sub_run_id, "y", { prompt: "why" })).toMatchObject({ id, result: "end why" });
  expect(w.take()).toEqual(["why", "end why"]);
  await expect(redo(s, id, "sub", { prompt: "p" })).rejects.toThrow("takes no prompt");
  await redo(s, id, "sub");
  expect(w.take()).toEqual(["x", "y", "end y"]);
});

test("a flow calls its later functions again, and keeps an iterator's other items", async () => {
  const w = recorder();
  const s = withFlows(await embedded({ agents: w.agents }));
  const { id, result } = await s.run(
    {
      agents: [on("w", "list"), on("w", "each")],
      function_nodes: [calling("split", "parts", { input_filter: ["list"] })],
      iterators: [{ name: "all", execute_node: "each", input_filter: ["parts"], forward_all_results: true }],
      workflow: line("list", "parts", "all"),
    },
    { input: '["a", "b", "c"]' },
  );
  expect(result).toEqual(["a", "b", "c"]);
  w.take();
  expect((await redo(s, id, "all#item1", { prompt: "A" })).result).toEqual(["A", "b", "c"]);
  expect(w.take()).toEqual(["A"]);
  expect((await redo(s, id, "list", { prompt: '["d", "e"]' })).result).toEqual(["d", "e"]);
  expect((await s.nodes(id)).map(({ node }) => node)).toEqual(["list", "parts", "all", "all#item1", "all#item2"]);
});

test("one worker of a script is done again, with only the calls that its answer changes", async () => {
  const w = recorder();
  const s = await withWorker(w.run);
  w.broken.add("b").add("c");
  const { run_id } = await runScript(
    s,
    `const found = await parallel(["a", "b", "c"].map((x) => () => agent(x)));
     await agent("unrelated");
     return agent("sum " + found);`,
  );
  w.take();
  w.broken.clear();
  expect(await redo(s, run_id, "b")).toMatchObject({ result: "sum a,b,", caveat: "1 of 5 workers failed." });
  await s.restart();
  const last = await redo(s, run_id, "c");
  expect([last.result, last.caveat]).toEqual(["sum a,b,c", undefined]);
  expect(w.take()).toEqual(["b", "sum a,b,", "c", "sum a,b,c"]);
});

test("a script that returned after its budget refused workers goes on with a higher one", async () => {
  const w = recorder();
  const s = await withWorker(w.run);
  const body = 'return parallel(["a", "b"].map((x) => () => agent(x)));';
  const { run_id } = await runScript(s, body, { budget: { tasks: 1 } });
  await s.call("workflow.resume", { run_id, budget: { tasks: 2 } });
  expect((await s.call("workflow.wait", { run_id })).run.result).toEqual(["a", "b"]);
  expect(w.take()).toEqual(["a", "b"]);
});

test("a DAG's node and a playbook's are done again", async () => {
  const w = recorder();
  const s = await stepHost({ agents: w.agents });
  const nodes = [
    { id: "a", subagent: "w", node_summary: "First", prompt_template: "a" },
    { id: "b", subagent: "w", node_summary: "Second", prompt_template: "b {{ a.output }}", depends_on: ["a"] },
  ];
  const spec = JSON.stringify({ version: 1, taskSummary: "Notes", mode: "dag", confirm: false, nodes });
  const playbook = `---\nname: notes\ndescription: Notes\n---\n\n\`\`\`yaml playbook-spec\n${spec}\n\`\`\`\n`;
  writeFiles(s.home, { "playbooks/notes/playbook.md": playbook });
  const { run_id } = await s.dag(nodes);
  expect((await redo(s, run_id, "First", { prompt: "z" })).result).toBe("b z");
  expect((await s.spawn("echo", "{{ b.output }}", { wait: true })).output).toBe("b z");
  expect((await redo(s, (await s.runNamed("notes")).id, "a", { prompt: "y" })).result).toBe("b y");
});

test("workers with one label are told apart by their tasks, and a script sees its new budget", async () => {
  const s = await withWorker(recorder().run);
  const body = 'return [await agent("a", { label: "x" }), await agent("b", { label: "x" }), budget.total];';
  const { run_id } = await runScript(s, body, { budget: { tokens: 1000 } });
  const [, { task_id }] = (await s.call("dag.get", { run_id })).run.files;
  await expect(redo(s, run_id, "x")).rejects.toThrow(task_id);
  expect((await redo(s, run_id, task_id, { prompt: "c", budget: { tokens: 5000 } })).result).toEqual(["a", "c", 5000]);
});

test("a run that spent its budget is not resumed without a new cap", async () => {
  const model = await mockModel(() => ({ content: "Done.", usage: { prompt_tokens: 90, completion_tokens: 20 } }));
  const s = await stepHost(model.config);
  const nodes = [
    { id: "a", subagent: "general", prompt_template: "a" },
    { id: "b", subagent: "general", prompt_template: "b", depends_on: ["a"] },
  ];
  const { run_id } = await s.dag(nodes, { budget: { tokens: 100 } });
  await expect(s.call("workflow.resume", { run_id })).rejects.toThrow("budget.tokens is 100");
  await s.call("workflow.resume", { run_id, budget: { tokens: 1000 } });
  expect((await s.waitFor(run_id)).status).toBe("completed");
});
