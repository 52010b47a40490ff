// Whatever is in a journal or a call's params, the host answers with a result or a clear error, and goes on working.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import * as z from "zod";
import { methods } from "../../protocol/methods.ts";
import { parseArguments } from "../../protocol/validate.ts";
import { writeFiles } from "../support/files.ts";
import { calling, flowHost, line, on } from "../support/flows.ts";
import { damagedText, damagedValue, FUZZ_TIMEOUT, fuzz, resultOrRefusal } from "../support/fuzz.ts";
import { echo, fn } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";

const target = { agent: "general", handle: "talk" };

/** A session that has had a conversation, a task, a graph with a failure, and a flow with a sub-workflow. */
async function usedSession() {
  const model = await mockModel(() => "Noted.");
  const broken = fn("broken", () => Promise.reject(new Error("It broke.")));
  const s = await flowHost({ ...model.config, agents: [echo, broken] }, { session: { permissions: "read-only" } });
  await s.say(target, "Hello");
  const { task_id } = await s.spawn("echo", "One", { wait: true });
  await s.dag([
    { id: "a", subagent: "echo", prompt_template: "Two" },
    { id: "b", subagent: "broken", prompt_template: "{{ a.output }}", depends_on: ["a"] },
  ]);
  const inner = { name: "inner", function_nodes: [calling("passthrough", "pass")], workflow: line("pass") };
  const run = await s.run(
    { agents: [on("echo", "say")], ariums: [inner], workflow: line("say", "inner") },
    { input: "Three" },
  );
  return { s, task_id, run_id: run.id };
}

test("a damaged journal opens, can be read through, and takes new work", FUZZ_TIMEOUT, async () => {
  const { s } = await usedSession();
  const folder = join(s.home, "sessions", s.id);
  const journal = join(folder, "journal.jsonl");
  let good;
  await s.restart(() => {
    good = readFileSync(journal, "utf8");
  });
  // Without its first entry, a journal doesn't say where the session works.
  const [format, first, ...entries] = good.split(/^/m);
  const lostLines = fc.subarray(entries, { minLength: 10 }).map((lines) => lines.join(""));
  await fuzz(25, fc.oneof(damagedText(entries.join("")), lostLines), async (text) => {
    await s.restart(() => {
      writeFileSync(journal, format + first + text);
      rmSync(join(folder, "records"), { recursive: true, force: true });
    });
    // Not through `s.call`: a changed letter may make a status that the protocol doesn't have.
    const read = (method, params) => resultOrRefusal(() => s.host().call(method, { session_key: s.id, ...params }));
    expect(await read("session.resume")).toBeDefined();
    for (const method of ["tasks.list", "subagent.list", "subagents.instances", "subagents.handoff"])
      await read(method);
    await read("subagents.instance.history", target);
    for (const { id: run_id } of (await read("workflow.list")).runs) {
      for (const method of ["dag.get", "workflow.detail"]) await read(method, { run_id });
    }
    expect((await s.spawn("echo", "Still here", { wait: true })).output).toBe("Still here");
  });
});

/** Params that fit a JSON Schema, with the session's real names where their keys call for one. */
function sample(schema, known, key = "") {
  if (Object.hasOwn(known, key)) return fc.constant(known[key]);
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return fc.oneof(...choices.map((each) => sample(each, known, key)));
  if (schema.enum || "const" in schema) return fc.constantFrom(...(schema.enum ?? [schema.const]));
  if (schema.type === "array") return fc.array(sample(schema.items ?? {}, known), { minLength: 1, maxLength: 2 });
  if (schema.type === "object") {
    const fields = Object.entries(schema.properties ?? {}).map(([name, each]) => [name, sample(each, known, name)]);
    const required = schema.required ?? [];
    const rarely = ([name, value]) => [
      name,
      required.includes(name) ? value : fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, value),
    ];
    return fc.record(Object.fromEntries(fields.map(rarely)));
  }
  if (schema.type === "boolean") return fc.boolean();
  return ["number", "integer"].includes(schema.type)
    ? fc.integer({ min: 1, max: 5 })
    : fc.stringMatching(/^[a-z]{3,6}$/);
}

/** These act only inside the session. The rest could start programs or reach other machines, so they are only parsed. */
const CALLED =
  /^(turn\.|subagent\.|subagents\.(instance|handoff)|tasks?\.|dag\.|workflow\.(?!test)|session\.(resume|list)|tools\.(spawn|\w*dag\w*|read_session|cancel_agent)$)/;

test("each method's params are taken, or refused in plain words", FUZZ_TIMEOUT, async () => {
  const { s, task_id, run_id } = await usedSession();
  writeFiles(s.workdir, { "steps.json": { steps: [{ id: "a", agent: "echo", task: "Go" }] } });
  const known = {
    ...target,
    task_id,
    run_id,
    subagent_id: task_id,
    subagent: "echo",
    node: "say",
    workflow: "steps.json",
  };
  let answered = 0;
  for (const [name, { params }] of Object.entries(methods)) {
    const schema = z.toJSONSchema(params, { io: "input", unrepresentable: "any" });
    const fitting = sample(schema, { ...known, session_id: s.id, session_key: s.id });
    await fuzz(12, fitting.chain(damagedValue), async (given) => {
      const call = CALLED.test(name) ? s.host().call : (_name, args) => parseArguments(params, args);
      const result = await resultOrRefusal(() => call(name, given)).catch((cause) =>
        Promise.reject(new Error(name, { cause })),
      );
      if (!result || !CALLED.test(name)) return;
      methods[name].result.parse(result);
      answered++;
    });
  }
  expect(answered).toBeGreaterThan(20);
  expect((await s.spawn("echo", "Still here", { wait: true })).output).toBe("Still here");
  expect(Object.keys(Object.prototype)).toEqual([]);
});
