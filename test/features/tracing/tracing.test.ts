import { join } from "node:path";
import { expect, test } from "vitest";
import { collector, paths, setVariables } from "../../support/collector.ts";
import { read, tempDir } from "../../support/files.ts";
import { echo, embedded, fn, isAlive, latch, scripted, served } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

test("a turn, its model and tool calls and the run that it starts make one trace, with no text in it", async () => {
  const otlp = await collector({ SERVICE_NAME: "team", EXPORTER_OTLP_HEADERS: "x-team=a-collectors-password" });
  const nodes = [
    { id: "edit", subagent: "acp", prompt_template: "write PRIVATE.txt" },
    { id: "bad", subagent: "bad", prompt_template: "PRIVATE" },
  ];
  const model = await mockModel(({ afterTool }) => {
    if (model.requests.length === 1) return { error: { message: "PRIVATE, retry after 0.01s" }, status: 503 };
    if (afterTool) return { content: "PRIVATE", usage: { prompt_tokens: 70, completion_tokens: 7 } };
    const dag = uses("run_subagent_dag", { task_summary: "PRIVATE", nodes, background: false });
    return { ...dag, usage: { prompt_tokens: 30, completion_tokens: 3 } };
  });
  const agents = [scripted(), fn("bad", () => Promise.reject(new Error("PRIVATE")))];
  const s = await embedded({ ...model.config, agents }, { session: { permissions: "full" } });
  const { task_id } = await s.say(undefined, "PRIVATE");
  const { output } = await s.spawn("acp", "env", { wait: true });
  expect(Object.keys(JSON.parse(output))).not.toContain("OTEL_EXPORTER_OTLP_HEADERS");
  await s.host().close();

  const spans = otlp.spans();
  const [host, run] = ["invoke_agent general", "invoke_agent general > invoke_workflow graph"];
  expect(paths(spans)).toEqual([
    "invoke_agent acp",
    host,
    ...Array(3).fill(`${host} > chat test-model`),
    `${host} > execute_tool run_subagent_dag`,
    run,
    `${run} > invoke_agent acp`,
    `${run} > invoke_agent acp > execute_tool other`,
    `${run} > invoke_agent bad`,
  ]);
  const named = (wanted) => spans.filter(({ name }) => name === wanted);
  const [turn] = named(host);
  expect(turn.resource["service.name"]).toBe("team");
  expect(turn.attributes).toMatchObject({
    "rookery.task.id": task_id,
    "session.id": s.id,
    "gen_ai.usage.input_tokens": 100,
  });
  expect(named("chat test-model")).toMatchObject([
    { kind: 3, status: { code: 2 }, attributes: { "error.type": "503", "gen_ai.provider.name": "mock" } },
    { attributes: { "gen_ai.usage.input_tokens": 30, "gen_ai.response.finish_reasons": ["tool_call"] } },
    { status: { code: 0 }, attributes: { "gen_ai.usage.output_tokens": 7, "gen_ai.operation.name": "chat" } },
  ]);
  expect(named("invoke_agent bad")[0]).toMatchObject({
    status: { code: 2 },
    attributes: { "error.type": "task_failed" },
  });
  expect(named("invoke_agent bad")[0].attributes).not.toHaveProperty("gen_ai.usage.input_tokens");
  for (const { startTimeUnixNano: start, endTimeUnixNano: end } of spans.filter(
    ({ traceId }) => traceId === turn.traceId,
  ))
    expect([turn.startTimeUnixNano, start, end, turn.endTimeUnixNano].sort()).toEqual([
      turn.startTimeUnixNano,
      start,
      end,
      turn.endTimeUnixNano,
    ]);
  expect(otlp.requests[0]).toMatchObject({ url: "/v1/traces", headers: { "x-team": "a-collectors-password" } });
  expect(JSON.stringify(spans)).not.toContain("PRIVATE");
});

test("a trace stays whole across a restart, and holds text, without secrets, only when asked", async () => {
  const otlp = await collector({ INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true" });
  const [reached, key] = [latch(), "sk-0123456789abcdef"];
  const stuck = fn("late", () => new Promise(() => reached.open()));
  const s = await embedded({ agents: [echo, stuck] }, { env: { SOME_API_KEY: key } });
  const nodes = [
    { id: "a", subagent: "echo", prompt_template: `use ${key}` },
    { id: "b", subagent: "late", prompt_template: "go", depends_on: ["a"] },
  ];
  const { run_id } = await s.dag(nodes, { background: true });
  await reached;
  await s.restart(undefined, { agents: [echo, fn("late", () => "done")] });
  await s.call("workflow.wait", { run_id });
  await s.host().close();
  const run = "invoke_workflow graph";
  expect(paths(otlp.spans())).toEqual([run, `${run} > invoke_agent echo`, `${run} > invoke_agent late`]);
  expect(JSON.parse(otlp.spans()[0].attributes["gen_ai.input.messages"])).toEqual([
    { role: "user", parts: [{ type: "text", content: "use [secret]" }] },
  ]);
});

test("sampling keeps or drops a trace whole", async () => {
  const otlp = await collector({ TRACES_SAMPLER: "parentbased_traceidratio", TRACES_SAMPLER_ARG: "0.5" });
  const nodes = (round) =>
    Array.from({ length: 2 }, (_, i) => ({ id: `n${round}-${i}`, subagent: "echo", prompt_template: "x" }));
  const s = await embedded({ agents: [echo] });
  for (let round = 0; round < 30; round++) await s.dag(nodes(round));
  await s.host().close();
  const sizes = Object.values(
    Object.fromEntries(
      otlp.spans().map(({ traceId }, _, all) => [traceId, all.filter((each) => each.traceId === traceId).length]),
    ),
  );
  expect(new Set(sizes)).toEqual(new Set([3]));
  expect(sizes.length).toBeLessThan(30);
});

test("protobuf is the default, and a failing collector or a wrong setting is reported and stops no work", async () => {
  const otlp = await collector({ EXPORTER_OTLP_PROTOCOL: "", BSP_SCHEDULE_DELAY: "1" });
  const s = await embedded({ agents: [echo] });
  const notices = expect.poll(async () => (await s.call("system.status")).notices);
  otlp.answer.status = 401;
  await s.spawn("echo", "x", { wait: true });
  await notices.toEqual(["Traces did not reach the OTLP endpoint: Unauthorized"]);
  otlp.answer.status = 200;
  await s.spawn("echo", "x", { wait: true });
  await notices.toEqual([]);
  expect(otlp.requests[1].headers["content-type"]).toBe("application/x-protobuf");
  expect(otlp.requests[1].body.includes("invoke_agent echo")).toBe(true);

  await s.restart(() => setVariables({ EXPORTER_OTLP_PROTOCOL: "grpc" }));
  await notices.toEqual([expect.stringContaining("to http/protobuf or http/json")]);
  await s.restart(() => setVariables({ EXPORTER_OTLP_PROTOCOL: "", EXPORTER_OTLP_ENDPOINT: "127.0.0.1" }));
  await notices.toEqual([expect.stringContaining("must be a URL")]);
  await s.restart(() => setVariables({ SDK_DISABLED: "TRUE" }));
  await notices.toEqual([]);
});

test("the libraries load only when the variables are set", async () => {
  const directory = tempDir({
    "modules.cjs": `const loaded = [];
      require("node:module").registerHooks({ load: (url, context, next) => (loaded.push(url), next(url, context)) });
      process.on("exit", () => require("node:fs").writeFileSync(__dirname + "/loaded", loaded.join()));`,
  });
  async function loadsLibraries() {
    const s = await served({}, { env: { NODE_OPTIONS: `--require ${join(directory, "modules.cjs")}` } });
    await s.call("system.shutdown");
    await expect.poll(() => isAlive(s.pid())).toBe(false);
    return read(directory, "loaded").includes("@opentelemetry");
  }
  expect(await loadsLibraries()).toBe(false);
  await collector();
  expect(await loadsLibraries()).toBe(true);
});
