// An ACP agent that repeats its prompt, at once or later ("wait MS"),
// streams ("stream MS": a token that often, until cancelled; "clock MS": the time) or bursts ("burst N").
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const say = (sessionId, text) =>
  send({
    method: "session/update",
    params: { sessionId, update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } } },
  });
const cancels = new Map();
let sessions = 0;

const handlers = {
  initialize: () => ({
    protocolVersion: 1,
    agentCapabilities: { sessionCapabilities: { resume: {} } },
    _meta: { steering: { supported: true } },
  }),
  "session/new": () => ({ sessionId: String(++sessions) }),
  "session/resume": () => ({}),
  "_session/steering": () => ({ outcome: "injected" }),
  "session/cancel": ({ sessionId }) => cancels.get(sessionId)?.(),
  async "session/prompt"({ sessionId, prompt: [{ text }] }) {
    const [word, number] = text.split(" ");
    if (word === "stream" || word === "clock") {
      const token = () => (word === "clock" ? process.hrtime.bigint() : "token");
      const timer = setInterval(() => say(sessionId, `${token()} `), Number(number));
      await new Promise((resolve) => cancels.set(sessionId, resolve));
      clearInterval(timer);
    } else if (word === "burst") {
      for (let i = 0; i < Number(number); i += 100) {
        process.stdout.cork();
        for (let j = 0; j < 100; j++) say(sessionId, "token ");
        process.stdout.uncork();
        if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
      }
    } else if (word === "wait") say(sessionId, await sleep(Number(number), text));
    else say(sessionId, text);
    return { stopReason: "end_turn" };
  },
};

createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", async (line) => {
    const { id, method, params } = JSON.parse(line);
    const result = await handlers[method](params);
    if (id !== undefined) send({ id, result });
  });
