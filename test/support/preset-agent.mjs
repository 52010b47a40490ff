// An ACP agent that plays each worker of the presets. Like a real one, it talks before it answers, fences its JSON,
// reads with tools of its own, and asks before it writes.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const CART = "src/cart.js";
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const workdirs = [];
const asked = [];
const claim = (title, line, quotation) => ({
  ...{ title, file: CART, line },
  ...{ severity: "high", evidence: `It has \`${quotation}\`.`, fix: "Mend it." },
});
const view = (risk) => ({ weakness: "w", best_idea: "i", scores: { risk } });

async function mend({ read, write }) {
  return { done: (await write(read().replace("i = 1", "i = 0"))) ? "Written." : "Refused.", left: [] };
}

const stages = {
  "Audit code": async (turn) => ({
    files_read: 1,
    findings: [claim("Eval", 2, "eval("), claim(`First item. ${(await mend(turn)).done}`, 3, "i = 1")],
  }),
  "Try to refute": ({ prompt, read }) => ({ refuted: !read().includes(/It has `(.*)`/.exec(prompt)[1]), reason: "r" }),
  "Split an investigation": () => ({ angles: ["a", "b"].map((title) => ({ title, brief: "Look." })) }),
  "Investigate one angle": ({ read }) => ({ facts: [{ fact: read().split("\n")[0], source: `${CART}:1` }] }),
  "Answer a question from": ({ prompt }) => /^- (.*)/m.exec(prompt)[1],
  "Propose one answer": ({ prompt }) => ({ title: /Your lens: (\w+)/.exec(prompt)[1], plan: "p" }),
  "Score proposals": () => ({ A: view(1), B: view(4) }),
  "Recommend one": ({ prompt }) => `Take ${/(\w) leads/.exec(prompt)[1]}.`,
  "Someone is about": ({ read }) => read(),
  "Write the blueprint": () => ({
    contracts: "c",
    workstreams: [{ name: "code", files: ["src"], work: "Do it." }],
    test_command: `grep "i = 0" ${CART}`,
  }),
  "Build the workstream": mend,
  "Judge whether": () => ({ unmet: [], summary: "All there." }),
  "You research": async (turn) => `${(await mend(turn)).done} ${turn.prompt}`,
};

const methods = {
  initialize: () => ({ protocolVersion: 1, agentCapabilities: {} }),
  "session/new": ({ cwd }) => ({
    sessionId: String(workdirs.push(cwd) - 1),
    modes: { currentModeId: "default", availableModes: [{ id: "default", name: "Ask" }] },
  }),
  async "session/prompt"({ sessionId, prompt: blocks }) {
    const prompt = blocks.map(({ text }) => text).join("\n");
    const path = join(workdirs[sessionId], CART);
    const update = (update) => send({ method: "session/update", params: { sessionId, update } });
    const say = (text) => update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
    function read() {
      say('I will look for ["total"] {first}. ');
      const toolCall = { toolCallId: "read", title: "Read", kind: "read", rawInput: { file_path: CART } };
      update({ sessionUpdate: "tool_call", ...toolCall, status: "in_progress" });
      update({ sessionUpdate: "tool_call_update", toolCallId: "read", status: "completed" });
      return readFileSync(path, "utf8");
    }
    async function write(text) {
      const toolCall = { toolCallId: "write", title: "Write", kind: "edit", locations: [{ path }] };
      const options = ["allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind, name: kind }));
      const { outcome } = await new Promise((resolve) => {
        const id = asked.push(resolve);
        send({ id, method: "session/request_permission", params: { sessionId, toolCall, options } });
      });
      if (outcome.optionId === "allow_once") writeFileSync(path, text);
      return outcome.optionId === "allow_once";
    }
    const [, stage] = Object.entries(stages).find(([words]) => prompt.includes(words));
    const reply = await stage({ prompt, read, write });
    say(typeof reply === "string" ? reply : `Here it is:\n\`\`\`json\n${JSON.stringify(reply)}\n\`\`\``);
    return { stopReason: "end_turn" };
  },
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (!method) asked[id - 1](result);
  else if (id !== undefined) send({ id, result: (await methods[method]?.(params)) ?? {} });
});
