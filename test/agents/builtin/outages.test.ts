import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { Retries } from "../../../src/agents/builtin/retries.ts";
import { embedded } from "../../support/hosts.ts";
import { mockModel } from "../../support/model.ts";

const one = { agent: "general", handle: "one" };
const SSE = { "content-type": "text/event-stream" };

const answer =
  (status, body, headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(JSON.stringify(body));
const data = (event) => `data: ${JSON.stringify(event)}\n\n`;
const noticesOf = async (s) => (await s.history(one)).flatMap((row) => row.notices ?? []);

test.each([
  ["anthropic", 529, { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }],
  ["openai", 429, { error: { message: "Rate limit reached", code: "rate_limit_exceeded" } }],
  ["google", 503, { error: { code: 503, message: "The model is overloaded.", status: "UNAVAILABLE" } }],
  ["openai-compatible", 502, { error: { message: "Bad gateway" } }],
  ["openai-compatible", 429, { error: { message: "Too many tokens, please wait." } }],
])("%s's HTTP %i is waited out, with the reason shown", async (api, status, body) => {
  const busy = answer(status, body, { "retry-after-ms": "1" });
  const model = await mockModel(() => (model.requests.length <= 7 ? busy : "ok"), { api });
  const s = await embedded(model.config);
  expect(await s.say(one, "x")).toMatchObject({ output: "ok" });
  expect(await noticesOf(s)).toEqual(Array(7).fill(expect.stringContaining(`HTTP ${status}: ${body.error.message}`)));
});

test("an overload that Anthropic reports inside a stream is waited out too", async () => {
  const error = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };
  const start = { type: "message_start", message: { usage: { input_tokens: 1 } } };
  const overloaded = (response) => response.writeHead(200, SSE).end(data(start) + data(error));
  const model = await mockModel(() => (model.requests.length === 1 ? overloaded : "ok"), { api: "anthropic" });
  const s = await embedded(model.config);
  expect(await s.say(one, "x")).toMatchObject({ output: "ok" });
  expect(await noticesOf(s)).toEqual([expect.stringContaining("HTTP 529: Overloaded")]);
});

/** All that a request would wait, in seconds, if it failed like this for good. */
function waitsOf(failure, hasAnswered = false) {
  const retries = new Retries({}, { baseUrl: crypto.randomUUID() });
  if (hasAnswered) retries.succeeded();
  const waits = [];
  for (let ms = retries.failed(failure); ms !== undefined; ms = retries.failed(failure)) waits.push(ms / 1000);
  return { attempts: waits.length, seconds: waits.reduce((sum, each) => sum + each, 0) };
}

test.each([{ kind: "limited" }, { kind: "limited", waitMs: 0 }, { kind: "outage" }, { kind: "unreachable" }])(
  "%j is retried for ten minutes, without hammering",
  (failure) => {
    const { attempts, seconds } = waitsOf(failure, true);
    expect([Math.floor(seconds / 60), attempts < 45]).toEqual([10, true]);
  },
);

test("an address that has never answered is given up within half a minute", () => {
  expect(waitsOf({ kind: "unreachable" })).toSatisfy(({ attempts, seconds }) => attempts === 5 && seconds < 30);
});

test("a limit that one task meets holds back those with the same key, and no others", async () => {
  const limit = answer(429, { error: { message: "slow down" } }, { "retry-after": "100" });
  const model = await mockModel(({ first }) => (first === "first" ? limit : "ok"));
  const { mock } = model.config.providers;
  const providers = { mock, other: { ...mock, apiKeyEnv: "OTHER_KEY" } };
  const s = await embedded({ ...model.config, providers }, { env: { OTHER_KEY: "another-key-0123456789" } });
  await s.send({ ...one, handle: "first" }, "first");
  await expect.poll(async () => (await s.history({ ...one, handle: "first" })).at(-1).notices).toBeDefined();
  await s.send(one, "second");
  await expect.poll(() => noticesOf(s)).toEqual([expect.stringContaining("HTTP 429: slow down")]);
  expect((await s.spawn("general", "third", { model: "other/test-model", wait: true })).output).toBe("ok");
  expect(model.requests.map(({ first }) => first)).toEqual(["first", "third"]);
});

const refusal = (message, more = {}, status = 400) => answer(status, { error: { message, ...more } });

test.each([
  ["xAI", refusal("This model's maximum prompt length is 131072 but the request contains 537812 tokens.")],
  ["Moonshot", refusal("Invalid request: Your request exceeded model token limit: 262144")],
  ["a bare code", refusal("Invalid request", { code: "context_length_exceeded" })],
  ["llama.cpp", refusal("the request exceeds the available context size, try increasing it")],
  ["OpenRouter", refusal("Provider returned error", { metadata: { raw: "prompt is too long: 210000 tokens" } })],
  ["HTTP 413", answer(413)],
  ["a minute's limit", refusal("Request too large for gpt-5.5 on tokens per min (TPM): Limit 30000", {}, 429)],
  [
    "a code in the stream",
    (response) => response.writeHead(200, SSE).end(data({ error: { message: "No", code: "context_length_exceeded" } })),
  ],
  ["Anthropic's stop reason", { content: "cut", finishReason: "model_context_window_exceeded" }, "anthropic"],
])("a request that is too large leads to compaction: %s", async (_, tooLarge, api = "openai-compatible") => {
  const model = await mockModel(
    ({ tools, first, messages }) =>
      !tools.length ? "notes" : first === "first" && messages.length > 1 ? tooLarge : "ok",
    { api },
  );
  const s = await embedded(model.config);
  await s.say(one, "first");
  expect(await s.say(one, "second")).toMatchObject({ output: "ok" });
  expect(model.requests.at(-1).first).toContain("Notes on the conversation");
});

function keepAlive(line) {
  return (response) => {
    response.writeHead(200, SSE);
    const timer = setInterval(() => response.write(line), 20);
    response.on("close", () => clearInterval(timer));
  };
}

test.each([
  ["openai-compatible", "comments", keepAlive(": OPENROUTER PROCESSING\n\n")],
  ["anthropic", "pings", keepAlive(`event: ping\n${data({ type: "ping" })}`)],
  ["openai", "nothing at all", () => {}],
])("a request to %s that gets %s times out", async (api, _, silence) => {
  const model = await mockModel(() => silence, { api, provider: { timeoutSeconds: 0.2 } });
  const s = await embedded(model.config);
  await s.send(one, "x");
  await expect.poll(async () => (await noticesOf(s))[0]).toMatch(/sent nothing for 0.2 s.*Trying again/);
});

test("a local model may take twenty minutes to begin", async () => {
  const reply = Promise.withResolvers();
  const asked = Promise.withResolvers();
  const model = await mockModel(() => {
    asked.resolve();
    return reply.promise;
  });
  const s = await embedded(model.config);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const turn = await s.send(one, "x");
  await asked.promise;
  vi.advanceTimersByTime(20 * 60_000);
  reply.resolve("ok");
  expect(await s.wait(turn)).toMatchObject({ output: "ok" });
  expect(model.requests).toHaveLength(1);
});

/** A proxy that takes plain requests to `url`, refuses tunnels, and notes where each was meant to go. */
async function proxyTo(url) {
  const asked = [];
  const proxy = createServer((request, response) => {
    asked.push(new URL(request.url).host);
    const onward = httpRequest(url + new URL(request.url).pathname, { method: "POST" }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(onward);
  }).on("connect", (request, socket) => {
    asked.push(request.url);
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close().closeAllConnections());
  return { asked, url: `http://127.0.0.1:${proxy.address().port}` };
}

test("proxy variables apply to models, but not to loopback or to the program's own requests", async () => {
  const model = await mockModel(() => "ok");
  const proxy = await proxyTo(model.url);
  const providers = {
    ...model.config.providers,
    plain: { baseUrl: "http://models.test/v1" },
    secure: { baseUrl: "https://models.test/v1" },
  };
  const env = { HTTP_PROXY: proxy.url, https_proxy: new URL(proxy.url).host };
  const s = await embedded({ ...model.config, providers }, { env });
  expect(await s.say(one, "loopback")).toMatchObject({ output: "ok" });
  expect((await s.spawn("general", "x", { model: "plain/m", wait: true })).output).toBe("ok");
  await fetch(model.url);
  expect(proxy.asked).toEqual(["models.test"]);
  await s.spawn("general", "x", { model: "secure/m" });
  await expect.poll(() => proxy.asked).toContain("models.test:443");
});
