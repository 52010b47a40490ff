import { expect, test } from "vitest";
import { summaryLine } from "../../../src/cli/workflow/follow-run.ts";
import { usageText } from "../../../webui/src/lib/format.ts";
import { read } from "../../support/files.ts";
import { embedded, scripted } from "../../support/hosts.ts";
import { listen } from "../../support/model.ts";

const MILLION = { prompt_tokens: 1_000_000, completion_tokens: 0 };
const SMALL = { prompt_tokens: 1000, completion_tokens: 100 };
const one = { agent: "general", handle: "one" };

/** A chat-completions server that reports `usage`. With `loops`, it calls a tool in each reply. */
async function server({ usage, loops = false, headers = {}, routes = {} }) {
  const chats = [];
  const others = [];
  const url = await listen(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const route = `${request.method} ${request.url.split("?")[0]}`;
    if (route !== "POST /v1/chat/completions") {
      others.push(route);
      return response.writeHead(routes[route] ? 200 : 404, headers).end(JSON.stringify(routes[route]?.(body) ?? {}));
    }
    chats.push(JSON.parse(body));
    const read = { name: "read_file", arguments: JSON.stringify({ path: `${chats.length}.txt` }) };
    const tool_calls = [{ index: 0, id: `call_${chats.length}`, type: "function", function: read }];
    const delta = loops ? { tool_calls } : { content: "Done." };
    const chunk = { choices: [{ index: 0, delta, finish_reason: loops ? "tool_calls" : "stop" }], usage };
    response.writeHead(200, { "content-type": "text/event-stream", ...headers });
    response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });
  return { baseUrl: `${url}/v1`, chats, others };
}

async function setUp(id, behaviour, { budget, prices, row } = {}) {
  const model = await server(behaviour);
  const providers = { [id.split("/")[0]]: { api: "openai-compatible", baseUrl: model.baseUrl, ...row } };
  const config = { providers, models: { default: id, prices } };
  const s = await embedded(config, { session: { budget } });
  const usage = async () => (await s.call("session.resume")).info.usage;
  const compacts = async () => {
    await s.say(one, "first");
    await s.say(one, "second");
    return model.chats.some((chat) => !chat.tools);
  };
  return { ...s, ...model, config, usage, compacts };
}

const cached = { ...SMALL, prompt_tokens_details: { cached_tokens: 800 } };
const configured = (id) => ({ [id]: { input: 10, output: 20, cacheRead: 1 } });
const byok = { cost: 0.25, is_byok: true, cost_details: { upstream_inference_cost: 5 } };

// Haiku 4.5 costs $1 for a million tokens in, $0.10 from the cache, and $5 out.
test.each([
  ["the catalogue's", "anthropic/claude-haiku-4-5", SMALL, undefined, 0.0015],
  ["lower for cached tokens", "anthropic/claude-haiku-4-5", cached, undefined, 0.00078],
  ["its maker's behind a local gateway", "gateway/claude-haiku-4-5", SMALL, undefined, 0.0015],
  ["the config's before the catalogue's", "anthropic/claude-haiku-4-5", cached, configured, 0.0048],
  ["the provider's before the config's", "openrouter/a/b", { ...SMALL, cost: 0.25 }, configured, 0.25],
  ["OpenRouter's fee and the charge to the user's own key", "openrouter/a/b", { ...SMALL, ...byok }, undefined, 5.25],
  ["nothing on a local server", "local/mine", SMALL, undefined, 0],
  ["nothing on Ollama, whatever its name", "ollama/deepseek-r1", SMALL, undefined, 0],
])("a reply's price is %s", async (_, id, usage, prices, usd) => {
  const s = await setUp(id, { usage }, { prices: prices?.(id) });
  await s.say(one, "hi");
  expect(await s.usage()).toMatchObject({ input_tokens: 1000, cost_usd: expect.closeTo(usd, 8), estimated: undefined });
});

test("a cap in dollars holds with no prices in the config", async () => {
  const options = { budget: { usd: 2 }, row: { contextWindow: 10_000_000 } };
  const s = await setUp("anthropic/claude-haiku-4-5", { usage: MILLION, loops: true }, options);
  expect((await s.say(one, "go")).error).toContain("budget.usd is 2 (2 used)");
  expect(s.chats).toHaveLength(2);
});

test.each(["openai/unheard-of", "ollama/big:120b-cloud"])(
  "%s has no price, which stops all work under a cap in dollars until the config gives one",
  async (id) => {
    const s = await setUp(id, { usage: SMALL, loops: true }, { budget: { usd: 2 } });
    expect((await s.say(one, "go")).error).toContain(`"prices": {"${id}": {"input"`);
    await s.restart();
    expect((await s.say({ ...one, handle: "two" }, "go")).error).toContain("has no known price");
    expect(s.chats).toHaveLength(1);

    await s.restart(undefined, { ...s.config, models: { default: id, prices: { [id]: { input: 1000, output: 0 } } } });
    expect((await s.say(one, "go on")).error).toContain("budget.usd is 2");
    expect(s.chats).toHaveLength(3);
  },
);

test("with no cap in dollars, a model with no price works and its cost is unknown", async () => {
  const s = await setUp("openai/unheard-of", { usage: SMALL });
  await s.say(one, "hi");
  expect((await s.say(one, "again")).status).toBe("completed");
  expect(await s.usage()).toMatchObject({ input_tokens: 2000, cost_usd: undefined });
});

test.each([
  ["openai/gpt-5.5", undefined, false],
  ["anthropic/claude-haiku-4-5", undefined, true],
  ["openai/gpt-5.5", 200_000, true],
])("%s, with %s as the config's window, compacts 190,000 tokens: %s", async (id, contextWindow, expected) => {
  const s = await setUp(id, { usage: { ...SMALL, prompt_tokens: 190_000 } }, { row: { contextWindow } });
  expect(await s.compacts()).toBe(expected);
  expect(s.others).toEqual([]);
});

const TEN_THOUSAND = { ...SMALL, prompt_tokens: 10_000 };
const WINDOWS = [
  [8192, true],
  [65_536, false],
];

test.each(WINDOWS)("llama-server's window of %d is asked for", async (n_ctx, expected) => {
  const routes = { "GET /props": () => ({ default_generation_settings: { n_ctx } }) };
  const s = await setUp("local/gpt-oss-20b", { usage: TEN_THOUSAND, headers: { server: "llama.cpp" }, routes });
  expect(await s.compacts()).toBe(expected);
  expect((await s.usage()).cost_usd).toBe(0);
});

function ollama(context_length) {
  const models = [{ name: "other:8b", context_length: 1 }];
  return {
    "GET /api/ps": () => ({ models }),
    "POST /api/generate"(body) {
      models.push({ name: `${JSON.parse(body).model}:latest`, context_length });
      return { done: true, done_reason: "load" };
    },
  };
}

test.each(WINDOWS)("Ollama's window of %d is asked for, once the model is loaded", async (window, expected) => {
  const s = await setUp("ollama/qwen3", { usage: TEN_THOUSAND, routes: ollama(window) });
  expect(await s.compacts()).toBe(expected);
  expect(s.others.filter((route) => route.startsWith("POST"))).toHaveLength(1);
});

test("a window too small to work in is pointed out", async () => {
  const s = await setUp("ollama/qwen3", { usage: SMALL, routes: ollama(4096) });
  await s.say(one, "hi");
  expect(JSON.stringify(await s.history(one))).toContain("only 4096 tokens. Start Ollama with OLLAMA_CONTEXT_LENGTH");
});

test("a cap on tokens holds when no usage is reported, and every view says that it is an estimate", async () => {
  const s = await setUp("local/mine", { loops: true }, { budget: { tokens: 200 } });
  expect((await s.say(one, "go")).error).toMatch(/budget.tokens is 200 \(an estimated \d+ used\)/);
  expect(s.chats).toHaveLength(1);
  await s.restart();
  const usage = await s.usage();
  expect(usage.input_tokens / (JSON.stringify(s.chats[0]).length / 4)).toBeCloseTo(1, 0);
  expect(usageText(usage)).toContain("estimated");
});

test("an estimate is marked in a run's summary, its record and a turn's last event", async () => {
  const s = await setUp("local/mine", {});
  const events = await s.events();
  const { run_id } = await s.dag([{ id: "a", subagent: "general", prompt_template: "go" }]);
  expect(summaryLine(await s.call("workflow.detail", { run_id }))).toContain("estimated");
  const { record_dir } = await s.wait({ task_id: "a" });
  expect(JSON.parse(read(record_dir, "meta.json")).usage.estimated).toBe(true);
  await s.say(one, "hi");
  await expect.poll(() => events.find(({ type }) => type === "message.complete")?.payload.usage.estimated).toBe(true);
});

const cat = { name: "outside", kind: "cli", command: "cat", readOnly: true };

test.each([scripted("outside"), cat])("a cap on tokens holds for a silent $kind agent", async (row) => {
  const s = await embedded({ agents: [row] });
  const unknown = { input_tokens: undefined, unmetered_turns: 1 };
  expect((await s.wait(await s.spawn("outside", "hi"))).usage).toMatchObject(unknown);
  await s.call("session.configure", { budget: { tokens: 1000 } });
  expect((await s.wait(await s.spawn("outside", "word ".repeat(1000)))).usage.estimated).toBe(true);
  await expect(s.spawn("outside", "more")).rejects.toThrow("budget.tokens is 1000 (an estimated");
});
