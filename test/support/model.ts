import { once } from "node:events";
import { createServer } from "node:http";
import { LLMock } from "@copilotkit/aimock";
import { onTestFinished } from "vitest";
import { strictServer } from "./strict/server.ts";

export const APIS = ["anthropic", "openai", "google", "openai-compatible"];

let callCount = 0;
export const call = (name, args = {}) => ({ name, arguments: JSON.stringify(args), id: `call_${++callCount}` });
export const calls = (...toolCalls) => ({ toolCalls });
export const uses = (name, args) => calls(call(name, args));

const textOf = ({ content }) =>
  Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");

const UPDATE = /\n?<update>.*<\/update>\s*/s;

/** A request as a test wants to read it, whichever API it came in. */
function view(request) {
  const messages = request.messages.map((message) => ({ ...message, text: textOf(message) }));
  const spoken = messages.filter(({ role }) => role !== "system");
  const system = messages
    .filter(({ role }) => role === "system")
    .map(({ text }) => text)
    .join("\n");
  const sinceReply = spoken.slice(spoken.findLastIndex(({ role }) => role === "assistant") + 1);
  const news = sinceReply.map(({ text }) => text).join("\n");
  return {
    model: request.model,
    messages: spoken,
    system,
    isHost: system.includes("host agent of Rookery"),
    first: spoken[0].text,
    /** All that is new since the model last spoke, but for the `update`. */
    last: news.replace(UPDATE, ""),
    update: UPDATE.exec(news)?.[0],
    afterTool: sinceReply.some(({ role }) => role === "tool"),
    all: spoken.map(({ text }) => text).join("\n"),
    tools: (request.tools ?? []).map((tool) => tool.function.name),
  };
}

/**
 * A model server on loopback, which refuses what the real API refuses; `refusals` has its reasons. `dialect` adds the
 * rules of one server, such as "llama.cpp". `respond` returns a text, one of aimock's responses, or a function that
 * writes the HTTP response itself. `requests` are those that it was asked, and `exchanges` all, as they were sent.
 */
export async function mockModel(respond, options = {}) {
  const { api = "openai-compatible", dialect, model = "test-model", provider = {}, ...streaming } = options;
  const server = new LLMock({ port: 0, host: "127.0.0.1" });
  const { exchanges, refusals, serve } = strictServer(await server.start(), dialect);
  const requests = [];
  server.addFixture({
    ...streaming,
    match: { predicate: () => true },
    async response(parsed) {
      const exchange = exchanges[parsed._context];
      const request = { ...view(parsed), body: exchange.body, headers: exchange.headers };
      requests.push(request);
      const response = await respond(request);
      if (typeof response === "function") {
        exchange.answered = true;
        response(exchange.response);
        return { content: "" };
      }
      const reply = typeof response === "string" ? { content: response } : response;
      return reply?.error ? reply : (exchange.rules.reply?.(reply, exchange) ?? reply);
    },
  });
  onTestFinished(() => {
    // A reply that a test left hanging would keep the server from stopping.
    void server.stop();
  });
  const url = await listen(serve);
  const baseUrl = `${url}/${api === "google" ? "v1beta" : "v1"}`;
  return {
    url,
    server,
    requests,
    exchanges,
    refusals,
    config: { providers: { mock: { api, baseUrl, ...provider } }, models: { default: `mock/${model}` } },
  };
}

export async function listen(handler) {
  const server = createServer(async (request, response) => {
    try {
      await handler(request, response);
    } catch (error) {
      // A client that is killed or cancelled leaves in the middle of its request.
      if (!request.errored && !response.destroyed) throw error;
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Sees each request's body as it was sent, on its way to the mock. */
export async function spyOn(model) {
  const bodies = [];
  const url = await listen(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    bodies.push({ ...JSON.parse(body), headers: request.headers });
    const answer = await fetch(model.url + request.url, {
      method: "POST",
      body,
      headers: request.headers,
    });
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") }).end(await answer.text());
  });
  return { bodies, url };
}

export const never = () => new Promise(() => {});
