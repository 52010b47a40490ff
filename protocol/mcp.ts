// A list of tools as an MCP server. The SDK loads with this file.
import { Server, type Tool } from "@modelcontextprotocol/server";
import { messageOf } from "./errors.ts";
import { suggest } from "./text.ts";
import { VERSION } from "./version.ts";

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

export function toolServer(instructions: string, tools: () => Promise<ServedTool[]>): Server {
  const server = new Server({ name: "rookery", version: VERSION }, { capabilities: { tools: {} }, instructions });
  server.setRequestHandler("tools/list", async () => ({
    tools: (await tools()).map(({ name, description, inputSchema }) => ({ name, description, inputSchema }) as Tool),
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
      const all = await tools();
      const tool = all.find(({ name }) => name === params.name);
      if (!tool)
        throw new Error(
          `There is no tool "${params.name}" here. ${suggest(
            params.name,
            all.map(({ name }) => name),
          )}`,
        );
      const { ok, text } = await tool.call(params.arguments ?? {}, mcpReq.signal, progress);
      return { isError: !ok, content: [{ type: "text", text }] };
    } catch (error) {
      // As a result and not a protocol error, so that the model reads it and can mend its call.
      return { isError: true, content: [{ type: "text", text: messageOf(error) }] };
    }
  });
  return server;
}
