// An ACP agent that takes images and documents. It writes each prompt's blocks to a file, and gives one fixed reply.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [log, reply] = process.argv.slice(2);
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
let sessions = 0;

const methods = {
  initialize: () => ({
    protocolVersion: 1,
    agentCapabilities: { promptCapabilities: { image: true, embeddedContext: true } },
  }),
  "session/new": () => ({ sessionId: `s${++sessions}` }),
  "session/prompt"({ sessionId, prompt }) {
    appendFileSync(log, `${JSON.stringify(prompt)}\n`);
    const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: reply } };
    send({ method: "session/update", params: { sessionId, update } });
    return { stopReason: "end_turn" };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) send({ id, result: methods[method]?.(params) ?? {} });
}
