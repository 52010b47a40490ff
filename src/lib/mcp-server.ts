// A list of tools as an MCP server. The SDK loads with this file.
import { finished } from "node:stream/promises";
import { Server, type Tool } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { messageOf } from "../../protocol/errors.ts";
import { suggest } from "../../protocol/format/text.ts";
import { VERSION } from "../../protocol/version.ts";

export interface ServedTool {
  name: string;
  description: string;
  inputSchema: Record<string, unknown>;
  /** `signal` aborts when the client no longer listens. */
  call(
    input: unknown,
    signal: AbortSignal,
    progress: (message: string) => void,
  ): Promise<{ ok: boolean; text: string }>;
}

export function toolServer(instructions: string, tools: (forListing: boolean) => Promise<ServedTool[]>): Server {
  const server = new Server({ name: "rookery", version: VERSION }, { capabilities: { tools: {} }, instructions });
  server.setRequestHandler("tools/list", async () => ({
    tools: (await tools(true)).map(
      ({ name, description, inputSchema }) => ({ name, description, inputSchema }) as Tool,
    ),
  }));
  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    let step = 0;
    const progress = (message: string) => {
      if (progressToken === undefined) return;
      mcpReq
        .notify({ method: "notifications/progress", params: { progressToken, progress: ++step, message } })
        .catch(() => {});
    };
    try {
      const all = await tools(false);
      const names = all.map(({ name }) => name);
      const tool = all[names.indexOf(params.name)];
      if (!tool) throw new Error(`There is no tool "${params.name}" here. ${suggest(params.name, names)}`);
      const { ok, text } = await tool.call(params.arguments ?? {}, mcpReq.signal, progress);
      return { isError: !ok, content: [{ type: "text", text }] };
    } catch (error) {
      // As a result and not a protocol error, so that the model reads it and can fix its call.
      return { isError: true, content: [{ type: "text", text: messageOf(error) }] };
    }
  });
  return server;
}

/** Resolves when the client has gone. */
export async function serveOnStdio(...served: Parameters<typeof toolServer>): Promise<void> {
  serveStdio(() => toolServer(...served), { onerror: (error) => console.error(messageOf(error)) });
  await finished(process.stdin, { writable: false });
}
