import { expect, test } from "vitest";
import { collector, paths } from "../../support/collector.ts";
import { tempDir } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { uses } from "../../support/model.ts";
import { hostConfig, modelWorker, startNats } from "./support.ts";

test("a worker's model and tool calls are spans of the host's trace, once each and without text", async () => {
  // The worker inherits the variables too.
  const otlp = await collector();
  const nats = await startNats();
  const replies = [
    { error: { message: "PRIVATE, retry after 0.01s" }, status: 503 },
    { ...uses("read_file", { path: "PRIVATE.txt" }), usage: { prompt_tokens: 30, completion_tokens: 3 } },
    { content: "PRIVATE", usage: { prompt_tokens: 70, completion_tokens: 7 } },
  ];
  const worker = await modelWorker(nats, () => replies.shift(), { workdir: tempDir({ "PRIVATE.txt": "PRIVATE" }) });
  const s = await embedded(hostConfig(nats));
  await s.dag([{ id: "far", subagent: "agent", prompt_template: "PRIVATE" }]);
  await Promise.all([worker.end(), s.host().close()]);

  const spans = otlp.spans();
  const task = "invoke_workflow graph > invoke_agent agent";
  expect(paths(spans)).toEqual([
    "invoke_workflow graph",
    task,
    ...Array(3).fill(`${task} > chat test-model`),
    `${task} > execute_tool read_file`,
  ]);
  expect(spans).toMatchObject([
    { status: { code: 2 }, attributes: { "error.type": "503", "gen_ai.provider.name": "mock" } },
    { attributes: { "gen_ai.usage.input_tokens": 30, "gen_ai.response.finish_reasons": ["tool_call"] } },
    { status: { code: 0 }, attributes: { "gen_ai.tool.name": "read_file" } },
    { status: { code: 0 }, attributes: { "gen_ai.usage.output_tokens": 7 } },
    { attributes: { "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10 } },
    { attributes: { "rookery.status": "completed" } },
  ]);
  expect(JSON.stringify(spans)).not.toContain("PRIVATE");
});
