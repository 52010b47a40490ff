// Stands before aimock, which takes any request, and refuses what the real API would.
import { once } from "node:events";
import { request as send } from "node:http";
import { text } from "node:stream/consumers";
import { anthropic } from "./anthropic.ts";
import { chat, groq, llamaCpp, openRouter } from "./chat.ts";
import { google } from "./google.ts";
import { openai, unverified } from "./openai.ts";

const DIALECTS = { openrouter: openRouter, "llama.cpp": llamaCpp, groq, cerebras: groq, unverified };
const ROUTES = { "/messages": anthropic, "/responses": openai, enerateContent: google, "/chat/completions": chat };

async function relay(exchange, upstream, id) {
  const { url, raw, rules, response } = exchange;
  const headers = { "content-type": "application/json", "x-aimock-context": id };
  const sent = send(upstream + url, { method: "POST", headers }).end(raw);
  response.on("close", () => sent.destroy());
  const [answer] = await once(sent, "response");
  if (exchange.answered) return;
  const { "content-length": _, ...kept } = answer.headers;
  response.writeHead(answer.statusCode, kept).flushHeaders();
  let rest = "";
  for await (const chunk of answer.setEncoding("utf8")) {
    const whole = rest + chunk;
    const end = whole.lastIndexOf("\n") + 1;
    rest = whole.slice(end);
    const rewrite = (json) => (rules.event ? JSON.stringify(rules.event(JSON.parse(json), exchange)) : json);
    await new Promise((written) => response.write(whole.slice(0, end).replace(/(?<=^data: )\{.*/gm, rewrite), written));
  }
  response.end(rest);
}

/** `exchanges` holds every request, refused or not. aimock is told a request's index there as its context. */
export function strictServer(upstream, dialect) {
  const exchanges = [];
  const refusals = [];
  async function serve(request, response) {
    const { url, headers } = request;
    const usual = Object.entries(ROUTES).find(([path]) => url.includes(path))?.[1];
    if (!usual) return response.writeHead(404).end();
    const raw = await text(request);
    const exchange = { url, headers, raw, body: JSON.parse(raw), rules: DIALECTS[dialect] ?? usual, response };
    const id = String(exchanges.push(exchange) - 1);
    const [fault] = exchange.rules.faults(exchange);
    if (!fault) return relay(exchange, upstream, id).catch(() => exchange.answered || response.destroy());
    refusals.push(fault);
    response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify(exchange.rules.error(fault)));
  }
  return { exchanges, refusals, serve };
}
