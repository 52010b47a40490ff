import { expect, test } from "vitest";
import { portableSchema } from "../../../src/agents/builtin/tool-schemas.ts";
import { tempDir } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { APIS, mockModel, uses } from "../../support/model.ts";

const one = { agent: "general", handle: "one" };

const stream =
  (...events) =>
  (response) =>
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));

/** Thinks, calls a tool, and answers. */
const thinker = ({ afterTool }) => (afterTool ? "done" : { ...uses("list_files"), reasoning: "I should look first." });

async function hostFor(respond, { name = "mock", ...options }, config = {}) {
  const model = await mockModel(respond, options);
  const id = model.config.models.default.replace("mock", name);
  const s = await embedded({ providers: { [name]: model.config.providers.mock }, models: { default: id }, ...config });
  const notices = async () => (await s.history(one)).flatMap((row) => row.notices ?? []);
  return { ...s, model, notices };
}

test.each([
  { api: "anthropic", model: "claude-sonnet-5-5" },
  { api: "openai", model: "gpt-5.5" },
  { api: "google", model: "gemini-flash-latest" },
  { dialect: "llama.cpp", model: "qwen" },
  { dialect: "groq", name: "groq", model: "openai/gpt-oss-120b" },
  { dialect: "cerebras", name: "cerebras", model: "gpt-oss-120b" },
  { dialect: "openrouter", name: "openrouter", model: "google/gemini-3-pro" },
  { dialect: "openrouter", name: "openrouter", model: "anthropic/claude-sonnet-5.5" },
])("thinking is shown, and no request is refused: %j", async (options) => {
  const s = await hostFor(thinker, options);
  expect(await s.say(one, "look")).toMatchObject({ output: "done" });
  expect((await s.history(one))[1].reasoning_content).toBe("I should look first.");
  await s.restart();
  expect(await s.say(one, "again")).toMatchObject({ output: "done" });
  expect(await s.say(undefined, "and the host agent, with its own tools")).toMatchObject({ output: "done" });
  expect(s.model.refusals).toEqual([]);
});

test.each([
  ["anthropic", "claude-sonnet-5-5", { output_config: { effort: "low" }, thinking: { display: "summarized" } }],
  ["anthropic", "claude-haiku-4-5", { thinking: { type: "enabled" } }],
  ["openai", "gpt-5.5", { reasoning: { effort: "low" } }],
  ["openai", "gpt-4o", {}],
  ["google", "gemini-flash-latest", { generationConfig: { thinkingConfig: { thinkingLevel: "low" } } }],
  ["google", "gemini-2.5-flash", { generationConfig: { thinkingConfig: { thinkingBudget: expect.any(Number) } } }],
  ["openai-compatible", "any", { reasoning_effort: "low" }],
])("effort goes to %s's %s in the form that it takes", async (api, model, body) => {
  const s = await hostFor(() => "ok", { api, model });
  await s.call("session.set_mode", { mode: "low" });
  expect(await s.say(undefined, "hi")).toMatchObject({ output: "ok" });
  expect(s.model.exchanges).toMatchObject([{ body }]);
});

test.each([
  { dialect: "groq", name: "groq", model: "llama-3.3-70b" },
  { dialect: "groq", name: "gateway", model: "gpt-oss-120b" },
  { api: "openai", dialect: "unverified", model: "gpt-5.5" },
  { api: "google", model: "gemini-2.0-flash" },
])("what a model refuses is left out, and costs one request in all: %j", async (options) => {
  const s = await hostFor(thinker, options);
  await s.call("session.set_mode", { mode: "low" });
  for (const prompt of ["look", "again"]) expect(await s.say(undefined, prompt)).toMatchObject({ output: "done" });
  expect(s.model.refusals).toHaveLength(1);
});

test("a conversation goes on when Anthropic finds its thinking bound to another start", async () => {
  const reply = { content: "ok", reasoningSignature: "bound-to-another" };
  const s = await hostFor(() => reply, { api: "anthropic", model: "claude-sonnet-5-5" });
  await s.say(one, "first");
  expect(await s.say(one, "second")).toMatchObject({ output: "ok" });
  expect(s.model.refusals).toEqual([expect.stringContaining("bound to a different conversation")]);
  expect(await s.notices()).toEqual([expect.stringContaining("without its earlier thinking")]);
});

test("OpenAI's commentary is shown apart, goes back as such, and is not the answer", async () => {
  const message = (id, phase, delta) => {
    const item = { type: "message", id, phase };
    return [
      { type: "response.output_item.added", output_index: 0, item },
      { type: "response.output_text.delta", item_id: id, delta },
      { type: "response.output_item.done", output_index: 0, item },
    ];
  };
  const end = { type: "response.completed", response: { usage: { input_tokens: 5, output_tokens: 5 } } };
  const reply = stream(...message("a", "commentary", "Counting."), ...message("b", "final_answer", "17"), end);
  const s = await hostFor(() => reply, { api: "openai", model: "gpt-5.5" });
  expect(await s.say(one, "count")).toMatchObject({ output: "17" });
  expect((await s.history(one))[1].content).toBe("Counting.\n\n17");
  await s.say(one, "again");
  expect(s.model.requests[1].body.input.flatMap(({ phase }) => phase ?? [])).toEqual(["commentary", "final_answer"]);
});

test.each([
  ["MALFORMED_FUNCTION_CALL", "MALFORMED_FUNCTION_CALL"],
  ["STOP", "empty reply", "without saying anything"],
])(
  "Gemini is asked again after %s with nothing in it, and the reason is given",
  async (finishReason, reason, error = reason) => {
    const nothing = stream({ candidates: [{ content: { role: "model" }, finishReason }] });
    const s = await hostFor(() => (s.model.requests.length === 2 ? "ok" : nothing), { api: "google" });
    expect(await s.say(one, "once")).toMatchObject({ output: "ok" });
    expect(await s.notices()).toEqual([expect.stringContaining(reason)]);
    expect(await s.say(one, "always")).toMatchObject({ status: "failed", error: expect.stringContaining(error) });
    expect(s.model.requests).toHaveLength(5);
  },
);

test("through OpenRouter, Claude gets cache marks and its thinking in one signed piece", async () => {
  const options = { dialect: "openrouter", name: "openrouter", model: "anthropic/claude-sonnet-5.5", chunkSize: 4 };
  const s = await hostFor(thinker, options);
  await s.say(one, "look");
  const marked = { content: [{ cache_control: { type: "ephemeral" } }] };
  expect(s.model.requests[1].body.messages).toMatchObject([
    marked,
    { role: "user" },
    { reasoning_details: [{ type: "reasoning.text", text: "I should look first.", signature: "c2lnbmVk" }] },
    marked,
  ]);
});

test.each([
  [{ error: { message: "Provider returned error", code: 400, metadata: { raw: "images are not allowed" } } }],
  [{ detail: "images are not allowed" }],
])("the provider's own words are shown from %j", async (body) => {
  const s = await hostFor(() => (response) => response.writeHead(400).end(JSON.stringify(body)), {});
  expect((await s.say(one, "x")).error).toContain("images are not allowed");
});

const text = { type: "string" };
const ODD = {
  union: {
    type: "object",
    anyOf: [
      { properties: { id: text, url: text }, required: ["id", "url"] },
      { properties: { id: { type: "number" } }, required: ["id"] },
    ],
  },
  tree: {
    type: "object",
    properties: { root: { $ref: "#/$defs/node", title: "Root" }, lost: { $ref: "#/nowhere" } },
    $defs: { node: { type: "object", properties: { next: { $ref: "#/$defs/node" } } } },
  },
  bare: { type: "object" },
  loose: {
    type: "object",
    properties: {
      list: { type: "array" },
      pattern: { ...text, pattern: "\\S" },
      map: { type: "object", propertyNames: { type: "integer" } },
    },
  },
};

/** An MCP server whose tools have these schemas. */
function serverOf(schemas) {
  const tools = Object.entries(schemas).map(([name, inputSchema]) => ({ name, inputSchema }));
  const script = `
    import { Server } from ${JSON.stringify(import.meta.resolve("@modelcontextprotocol/server"))};
    import { serveStdio } from ${JSON.stringify(import.meta.resolve("@modelcontextprotocol/server/stdio"))};
    serveStdio(() => {
      const server = new Server({ name: "odd", version: "1" }, { capabilities: { tools: {} } });
      server.setRequestHandler("tools/list", () => (${JSON.stringify({ tools })}));
      return server;
    });`;
  return { mcpServers: { odd: { command: process.execPath, args: [`${tempDir({ "s.mjs": script })}/s.mjs`] } } };
}

const oddTools = ({ tools }) => tools.flatMap((name) => name.match(/(?<=odd__).*/) ?? []).join();

test.each([...APIS.map((api) => ({ api })), { dialect: "llama.cpp" }])(
  "MCP tools with odd schemas are all offered: %j",
  async (options) => {
    const s = await hostFor(oddTools, options, serverOf(ODD));
    expect((await s.say(undefined, "x")).output.split(",").sort()).toEqual(Object.keys(ODD).sort());
    expect(s.model.refusals).toEqual([]);
  },
);

test.each([
  [{ api: "anthropic" }, "fine", /tool mcp__odd__worse is left out.*Property keys/],
  [{ dialect: "llama.cpp" }, "fine,worse", /only the arguments' names and types/],
])("a schema that is still refused costs at most its tool: %j", async (options, offered, notice) => {
  const worse = { type: "object", properties: { "filter[name]": { not: text } } };
  const s = await hostFor(oddTools, options, serverOf({ fine: ODD.bare, worse }));
  for (const prompt of ["x", "y"]) expect(await s.say(one, prompt)).toMatchObject({ output: offered });
  expect(await s.notices()).toEqual([expect.stringMatching(notice)]);
});

test("a portable schema keeps what the original says of its arguments", () => {
  expect(portableSchema(ODD.union)).toEqual({
    type: "object",
    properties: { id: { anyOf: [text, { type: "number" }] }, url: text },
    required: ["id"],
  });
  expect(portableSchema(ODD.tree).properties).toEqual({
    root: { type: "object", title: "Root", properties: { next: { type: "object" } } },
    lost: {},
  });
  expect(portableSchema(ODD.loose, { unsupported: ["pattern"] }).properties.pattern).toEqual(text);
});

test("references that double at each level stay small", () => {
  const level = (i) => ({ properties: { a: { $ref: `#/$defs/${i + 1}` }, b: { $ref: `#/$defs/${i + 1}` } } });
  const $defs = { ...Array.from({ length: 40 }, (_, i) => level(i)) };
  expect(JSON.stringify(portableSchema({ ...level(-1), $defs })).length).toBeLessThan(20_000);
});
