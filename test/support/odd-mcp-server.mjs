// An MCP server whose list of tools breaks the specification, as hand-written ones do.
import { createInterface } from "node:readline";

const tools = [
  { name: "sound", inputSchema: { type: "object" } },
  { name: "untyped", inputSchema: { properties: { word: { type: "string" } } } },
  { name: "bare", description: null },
  { name: "draft3", inputSchema: { type: "object", required: true } },
  { name: "lists", inputSchema: {}, outputSchema: { type: "array" } },
  { description: "It has no name." },
];
const serverInfo = { name: "odd", version: "1" };
const methods = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo }),
  "tools/list": () => ({ tools }),
  "tools/call": (call) => ({ content: [{ type: "text", text: `${call.name} got ${call.arguments.word}` }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: methods[method](params) }));
}
