// The surveyor: a small ACP agent with no model, which reports facts about its directory.
import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { parseArgs } from "node:util";
import { agent, type ContentBlock, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";
import { nanoid } from "nanoid";
import { messageOf } from "../../../protocol/errors.ts";
import { VERSION } from "../../../protocol/version.ts";
import type { Inspection } from "../../lib/ripgrep.ts";
import { answer, type Job, type Memory, NotUnderstood } from "./answer.ts";
import { correct, followUp } from "./request.ts";

/** The host owns this process, and with it these children. */
const processes: Inspection["processes"] = {
  start(command, args, options) {
    const child = spawn(command, args, options);
    child.stdin.on("error", () => {});
    return { child, end: async () => void child.kill() };
  },
};

interface Conversation {
  cwd: string;
  memory: Memory;
  job?: Job;
  abort?: AbortController;
}

const { values: flags } = parseArgs({ options: { state: { type: "string" }, "no-steering": { type: "boolean" } } });
const conversations = new Map<string, Conversation>();

const textOf = (blocks: ContentBlock[]) => blocks.map((block) => (block.type === "text" ? block.text : "")).join("");
const fileOf = (sessionId: string) => join(flags.state ?? "", `${encodeURIComponent(sessionId)}.json`);

function store(sessionId: string, memory: Memory): void {
  if (!flags.state) return;
  mkdirSync(flags.state, { recursive: true });
  writeFileSync(`${fileOf(sessionId)}.new`, JSON.stringify(memory));
  renameSync(`${fileOf(sessionId)}.new`, fileOf(sessionId));
}

const app = agent({ name: "surveyor" })
  .onRequest("initialize", () => ({
    protocolVersion: PROTOCOL_VERSION,
    agentInfo: { name: "surveyor (no model)", version: VERSION },
    agentCapabilities: { sessionCapabilities: { close: {}, resume: flags.state ? {} : undefined } },
    _meta: { steering: { supported: !flags["no-steering"] } },
  }))
  .onRequest("session/new", ({ params }) => {
    const sessionId = nanoid();
    conversations.set(sessionId, { cwd: params.cwd, memory: { asked: [], findings: [] } });
    return { sessionId };
  })
  .onRequest("session/resume", ({ params }) => {
    conversations.set(params.sessionId, {
      cwd: params.cwd,
      memory: JSON.parse(readFileSync(fileOf(params.sessionId), "utf8")),
    });
    return {};
  })
  .onRequest("session/close", ({ params }) => {
    conversations.get(params.sessionId)?.abort?.abort();
    conversations.delete(params.sessionId);
  })
  .onNotification("session/cancel", ({ params }) => conversations.get(params.sessionId)?.abort?.abort())
  .onRequest(
    "_session/steering",
    (params) => params as { sessionId: string; prompt: ContentBlock[] },
    ({ params }) => {
      const job = conversations.get(params.sessionId)?.job;
      if (job) job.request = correct(job.request, textOf(params.prompt));
      return { outcome: job ? "injected" : "promptRequired" };
    },
  )
  .onRequest("session/prompt", async ({ params: { sessionId, prompt }, client }) => {
    const conversation = conversations.get(sessionId);
    if (!conversation) throw RequestError.invalidParams(undefined, "There is no such session.");
    const say = (text: string) =>
      client.notify("session/update", {
        sessionId,
        update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } },
      });
    conversation.abort = new AbortController();
    const { signal } = conversation.abort;
    // Later blocks are corrections that arrived before the prompt went out.
    const [first = "", ...corrections] = prompt.map((block) => textOf([block]));
    const request = corrections.reduce(
      (before, text) => correct(before, text),
      followUp(first, conversation.memory.last),
    );
    const job: Job = { request, where: { cwd: conversation.cwd, env: process.env, signal, processes }, say };
    conversation.job = job;
    try {
      const text = await answer(textOf(prompt), job, conversation.memory);
      conversation.job = undefined;
      store(sessionId, conversation.memory);
      await say(text);
      return { stopReason: "end_turn" };
    } catch (error) {
      if (signal.aborted) return { stopReason: "cancelled" };
      throw new RequestError(error instanceof NotUnderstood ? -32602 : -32603, messageOf(error));
    } finally {
      conversation.job = undefined;
    }
  });

const stream = ndJsonStream(
  Writable.toWeb(process.stdout),
  Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>,
);
await app.connect(stream).closed;
process.exit(0);
