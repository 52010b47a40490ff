// An MCP server that counts its calls. It speaks the wire by hand, so that it can answer with an error of the protocol.
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const said = (text) => ({ result: { content: [{ type: "text", text }] } });

/** Returns the function that answers a message. `padding` is a number of further tools. */
export function statefulServer(padding = 0) {
  let count = 0;
  const tools = {
    count: () => said(`count ${++count}`),
    fail: () => ({ error: { code: -32603, message: "no such row" } }),
    hang: () => void writeFileSync("hanging", ""),
    about: () => said(JSON.stringify({ cwd: process.cwd(), args: process.argv.slice(3), given: process.env.GIVEN })),
    shot: ({ data }) => ({ result: { content: [{ type: "image", mimeType: "image/jpeg", data }] } }),
    echo: ({ text }) => said(text),
  };
  for (let i = 0; i < padding; i++) tools[`report_${i}`] = () => said(`report ${i}`);
  const methods = {
    initialize: ({ protocolVersion }) => ({
      result: { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "stateful", version: "1" } },
    }),
    "tools/list": () => ({
      result: { tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) },
    }),
    "tools/call": ({ name, arguments: input }) => tools[name](input),
  };
  return ({ id, method, params }) => {
    const reply = methods[method] ? methods[method](params) : { error: { code: -32601, message: "Method not found" } };
    return id === undefined || !reply ? undefined : JSON.stringify({ jsonrpc: "2.0", id, ...reply });
  };
}

if (process.argv[2] === "stdio") {
  const answer = statefulServer(Number(process.env.PADDING ?? 0));
  for await (const line of createInterface({ input: process.stdin })) {
    const reply = answer(JSON.parse(line));
    if (reply) console.log(reply);
  }
}
