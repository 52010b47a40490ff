// What `rookery mcp` and `rookery acp` add to the host, each as a process under its protocol's official client.
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import { client, ndJsonStream } from "@agentclientprotocol/sdk";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { cleanEnv, KILOBYTE, median, ms, repeat, timed, withHost } from "./support.mjs";

const local = (path) => fileURLToPath(new URL(path, import.meta.url));
const CLI = local("../dist/cli.js");
const CALLS = 200;
const TOKENS = 200_000;

const config = {
  defaultAgent: "acp",
  agents: [
    { name: "instant", kind: "function", readOnly: true, run: () => KILOBYTE },
    { name: "acp", kind: "acp", command: process.execPath, args: [local("streaming-agent.mjs")], readOnly: true },
  ],
};

async function overMcp(place, report) {
  const mcp = new Client({ name: "bench", version: "1.0.0" });
  const start = async () => {
    await mcp.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], ...place }));
    await mcp.listTools();
  };
  async function call(name, input) {
    const { text } = (await mcp.callTool({ name, arguments: input })).content[0];
    if (!text.includes('"status":"completed"')) throw new Error(text);
  }
  report("MCP: start and list the tools", ms(await timed(start)));
  const task = { subagent: "instant", prompt_template: "go" };
  report("MCP: spawn and wait", ms(median(await repeat(CALLS, () => call("spawn", { ...task, wait: true })))));
  const fanOut = (round) => {
    const nodes = Array.from({ length: 1000 }, (_, i) => ({ ...task, id: `n${round}-${i}` }));
    return call("run_subagent_dag", { task_summary: "bench", nodes, background: false });
  };
  report("MCP: fan-out of 1,000", ms(median(await repeat(3, fanOut))));
  await mcp.close();
}

async function overAcp(place, report) {
  const began = performance.now();
  const child = spawn(process.execPath, [CLI, "acp"], { ...place, stdio: ["pipe", "pipe", "inherit"] });
  const { agent } = client({ name: "bench" })
    .onNotification("session/update", () => {})
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request("initialize", { protocolVersion: 1 });
  const { sessionId } = await agent.request("session/new", { cwd: place.cwd, mcpServers: [] });
  report("ACP: start and open a session", ms(performance.now() - began));
  const prompt = (text) => agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
  report("ACP: prompt to response", ms(median(await repeat(CALLS, () => prompt("hello")))));
  const rate = (TOKENS / (await timed(() => prompt(`burst ${TOKENS}`)))) * 1000;
  report("ACP: token deltas passed on", `${Math.round(rate).toLocaleString("en")} a second`);
  child.stdin.end();
}

export default function measure(report) {
  async function both(_host, home) {
    const place = { cwd: home, env: { ...cleanEnv(home), ROOKERY_HOME: home } };
    await overMcp(place, report);
    await overAcp(place, report);
  }
  return withHost(config, both, { listen: { port: 0 } });
}
