// An ACP agent that does what the first word of its prompt says, the bad habits of real agents included.
// It speaks the wire by hand, so that it shares no code, and no mistake, with the host.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

const text = { type: "string" };
const { values: flags } = parseArgs({
  // A preset adds arguments of its own.
  strict: false,
  options: {
    steering: { ...text, default: "acp" },
    state: text,
    reopen: { ...text, default: "load" },
    usage: text,
    log: text,
    hang: { type: "boolean" },
    version: text,
    banner: text,
    "logged-out": { type: "boolean" },
    "first-mode": { ...text, default: "normal" },
  },
});

const sessions = new Map();
const replies = new Map();
const frame = (message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`;
const send = (message) => process.stdout.write(frame(message));
const chunk = (sessionId, text) => ({
  method: "session/update",
  params: { sessionId, update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } } },
});
const textOf = (blocks) => blocks.map((block) => block.text ?? `[${block.type}]`).join("");
const log = (line) => flags.log && appendFileSync(flags.log, `${line}\n`);
const store = (session) => flags.state && writeFileSync(join(flags.state, session.id), JSON.stringify(session.heard));

function request(method, params) {
  const id = randomUUID();
  send({ id, method, params });
  return new Promise((resolve) => replies.set(id, resolve));
}

function open(id, heard = []) {
  const session = { id, heard, mode: "normal", model: "small", turns: 0 };
  session.say = (text) => send(chunk(id, text));
  session.update = (update) => send({ method: "session/update", params: { sessionId: id, update } });
  sessions.set(id, session);
  store(session);
  const option = (value) => ({ value, name: value });
  return {
    sessionId: id,
    modes: {
      currentModeId: "normal",
      availableModes: [flags["first-mode"], "high", "bypassPermissions"].map((id) => ({ id, name: id })),
    },
    configOptions: [
      {
        id: "model",
        name: "Model",
        category: "model",
        type: "select",
        currentValue: "small",
        options: ["small", "large"].map(option),
      },
    ],
  };
}

function reopen({ sessionId }) {
  if (!existsSync(join(flags.state, sessionId))) throw new Error("no such session");
  const offer = open(sessionId, JSON.parse(readFileSync(join(flags.state, sessionId), "utf8")));
  if (flags.reopen === "load") sessions.get(sessionId).say("REPLAYED HISTORY");
  return offer;
}

async function ask(session, toolCall, act) {
  const options = ["allow_always", "allow_once", "reject_once"].map((kind, i) => ({
    kind,
    optionId: `option-${i}`,
    name: kind,
  }));
  session.update({ sessionUpdate: "tool_call", toolCallId: "call-1", status: "pending", ...toolCall });
  const { outcome } = await request("session/request_permission", {
    sessionId: session.id,
    toolCall: { toolCallId: "call-1" },
    options,
  });
  if (outcome.optionId === "option-1") act();
  session.update({
    sessionUpdate: "tool_call_update",
    toolCallId: "call-1",
    status: outcome.optionId === "option-1" ? "completed" : "failed",
  });
  session.say(options.find(({ optionId }) => optionId === outcome.optionId)?.kind ?? "cancelled");
}

const commands = {
  recall: (session) => session.say(session.heard.join(" | ")),
  settings: (session) => session.say(`${session.mode} ${session.model}`),
  pid: (session) => session.say(String(process.pid)),
  env: (session) => session.say(JSON.stringify(process.env)),
  servers(session) {
    log(JSON.stringify(session.mcpServers));
    return commands.hold(session);
  },
  limited(session, message) {
    if (session.heard.length === 1) throw new Error(message);
    session.say("got through");
  },
  silent() {},
  /** Sends the updates in a JSON file. A number in their place is a pause. */
  async updates(session, path) {
    for (const update of JSON.parse(readFileSync(path, "utf8")))
      await (typeof update === "number" ? sleep(update) : session.update(update));
    session.say("done");
  },
  afterwards(session, text) {
    session.say("done");
    sleep(100).then(() => session.say(text));
  },
  run: (session, bytes) =>
    ask(session, { title: "Run", kind: "execute", rawInput: { command: "x".repeat(bytes) } }, () => {}),
  stop(session, stopReason) {
    session.say("partial");
    return stopReason;
  },
  fail() {
    throw new Error("the provider said no");
  },
  crash() {
    process.stderr.write("fatal: out of cheese\n");
    process.exit(3);
  },
  async sleep(session, rest) {
    session.say("sleeping ");
    await Promise.race([sleep(Number.parseInt(rest, 10)), session.cancelled]);
    session.say(`done ${rest}`);
  },
  async hold(session) {
    session.say("holding ");
    await Promise.race([new Promise((resolve) => (session.onSteer = resolve)), session.cancelled]);
  },
  stall(session) {
    session.update({
      sessionUpdate: "tool_call",
      toolCallId: "call-1",
      title: "Search",
      kind: "search",
      status: "in_progress",
    });
    return session.cancelled;
  },
  async stubborn(session) {
    const script = "process.on('SIGTERM', () => {}); console.log('up'); setInterval(() => {}, 1000)";
    const child = spawn(process.execPath, ["-e", script], { detached: true, stdio: ["ignore", "pipe", "ignore"] });
    await once(child.stdout, "data");
    process.on("SIGTERM", () => {});
    session.stubborn = true;
    session.say(`${process.pid} ${child.pid}`);
    await new Promise(() => setInterval(() => {}, 1000));
  },
  write: (session, path) =>
    ask(session, { title: `Write ${path}`, kind: "edit", locations: [{ path }] }, () => appendFileSync(path, "line\n")),
  async noisy(session, rest) {
    process.stdout.write(`Welcome!\nnull\n[1]\n{"level":"info"}\n\n`);
    send({
      method: "session/update",
      params: { sessionId: session.id, update: { sessionUpdate: "agent_message_chunk" } },
    });
    send({ method: "_vendor/unasked", params: {} });
    await request("_vendor/question", {});
    for (const byte of Buffer.from(frame(chunk(session.id, rest)))) {
      process.stdout.write(Buffer.from([byte]));
      await new Promise(setImmediate);
    }
  },
  async flood(session, megabytes) {
    for (let i = 0; i < Number(megabytes) * 100; i++)
      if (!session.say("x".repeat(10_000))) await once(process.stdout, "drain");
  },
  async endless(session, what) {
    const content = { type: "text", text: "x".repeat(1000) };
    const pieces = {
      reply: () => session.say(content.text),
      thought: () => session.update({ sessionUpdate: "agent_thought_chunk", content }),
      calls: () => session.update({ sessionUpdate: "tool_call", toolCallId: randomUUID(), title: "Read" }),
      noise: () => process.stdout.write(`${content.text}\n`),
      line: () => process.stdout.write(content.text),
    };
    while (!(await Promise.race([session.cancelled, sleep(1)]))) for (let i = 0; i < 10; i++) pieces[what]();
  },
  async count(session, upTo) {
    for (let i = 0; i < Number(upTo); i++) {
      session.say(`${i} `);
      await sleep(1);
    }
  },
};

/** Takes a steer if a turn is running, and says so at once. */
function takeSteer(sessionId, text) {
  const session = sessions.get(sessionId);
  if (!session.busy || flags.steering === "late") return false;
  session.heard.push(text);
  session.say(`[steered: ${text}]`);
  session.onSteer?.();
  return true;
}

const handlers = {
  async initialize() {
    if (flags.hang) await new Promise(() => process.stderr.write("waiting for a licence server\n"));
    const reopens = flags.state ? flags.reopen : "never";
    return {
      protocolVersion: 1,
      agentInfo: { name: "scripted", version: flags.version },
      agentCapabilities: {
        mcpCapabilities: { http: true },
        loadSession: reopens === "load",
        sessionCapabilities: { resume: reopens === "resume" ? {} : undefined, close: {} },
        _meta: flags.steering === "raven" ? { "raven.steer": { version: 1 } } : undefined,
      },
      _meta: ["acp", "old", "late", "hasty"].includes(flags.steering) ? { steering: { supported: true } } : undefined,
    };
  },
  "session/new"({ mcpServers }) {
    if (flags["logged-out"]) throw Object.assign(new Error("Authentication required"), { code: -32000 });
    const offer = open(randomUUID());
    sessions.get(offer.sessionId).mcpServers = mcpServers;
    return { ...offer, _meta: { piAcp: { startupInfo: flags.banner ?? null } } };
  },
  "session/load": reopen,
  "session/resume": reopen,
  "session/close": ({ sessionId }) => void sessions.delete(sessionId),
  "session/cancel": ({ sessionId }) => sessions.get(sessionId)?.cancel?.("cancelled"),
  "session/set_mode": ({ sessionId, modeId }) => void Object.assign(sessions.get(sessionId), { mode: modeId }),
  "session/set_config_option": ({ sessionId, value }) => void Object.assign(sessions.get(sessionId), { model: value }),
  "_raven/session/steer": ({ sessionId, text }) => ({ status: takeSteer(sessionId, text) ? "injected" : "no_turn" }),
  async "_session/steering"({ sessionId, prompt }) {
    const session = sessions.get(sessionId);
    if (flags.steering === "acp")
      return { outcome: takeSteer(sessionId, textOf(prompt)) ? "injected" : "promptRequired" };
    if (flags.steering === "hasty") {
      // It ends the prompt as it takes the steer, and works on.
      session.onSteer?.();
      sleep(600).then(() => session.say(`[after: ${textOf(prompt)}]`));
      return { outcome: "injected" };
    }
    // The turn ends just before the steer is looked at.
    session.onSteer?.();
    await sleep(20);
    if (flags.steering === "late") return { outcome: "promptRequired" };
    session.heard.push(textOf(prompt));
    sleep(100).then(() => session.say(`[stray: ${textOf(prompt)}]`));
    return { outcome: "startedNewTurn" };
  },
  async "session/prompt"({ sessionId, prompt }) {
    const session = sessions.get(sessionId);
    if (session.busy) throw new Error("overlapping prompts");
    const said = textOf(prompt);
    const [, word, rest] = /^(\S*) ?(.*)/.exec(said);
    log(said.split("\n")[0]);
    if (flags.banner && !session.heard.length) session.say(flags.banner);
    session.heard.push(said);
    session.busy = true;
    let stopReason = "end_turn";
    session.cancelled = new Promise((resolve) => (session.cancel = resolve)).then(() => (stopReason = "cancelled"));
    try {
      const returned = Object.hasOwn(commands, word) ? await commands[word](session, rest) : session.say(said);
      if (Object.hasOwn(commands, word) && said.includes("\n")) session.say(said.slice(said.indexOf("\n")));
      const times = flags.usage === "total" ? ++session.turns : 1;
      if (flags.usage)
        session.update({
          sessionUpdate: "usage_update",
          used: 1,
          size: 9,
          cost: { amount: 0.5 * session.heard.length, currency: "USD" },
        });
      const usage = flags.usage && { inputTokens: 100 * times, outputTokens: 10 * times, totalTokens: 110 * times };
      return { stopReason: word === "stop" ? returned : stopReason, usage };
    } finally {
      session.busy = false;
      store(session);
    }
  },
};

const input = createInterface({ input: process.stdin });
input.on("close", () => [...sessions.values()].some(({ stubborn }) => stubborn) || process.exit(0));
input.on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (!method) return replies.get(id)?.(result);
  try {
    const answer = await handlers[method](params);
    if (id !== undefined) send({ id, result: answer ?? {} });
  } catch (error) {
    send({ id, error: { code: error.code ?? -32603, message: error.message } });
  }
});
