// For an agent that takes MCP servers only as programs: the host's HTTP tool endpoint, on standard input and output.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { VERSION } from "../../../protocol/version.ts";
import { type ServedTool, serveOnStdio } from "../../lib/mcp-server.ts";

/** The endpoint and the agent each have a limit of their own, and an approval may take any time. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;

export async function relay(url: string): Promise<void> {
  const token = process.env.ROOKERY_MCP_TOKEN;
  if (!token) throw new RookeryError("invalid_params", "--relay needs the endpoint's token in ROOKERY_MCP_TOKEN.");
  if (!URL.canParse(url)) throw new RookeryError("invalid_params", `--relay: "${url}" is no URL.`);
  const endpoint = new Client({ name: "rookery-relay", version: VERSION });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await endpoint.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit })).catch((error) => {
    throw new RookeryError(
      "disconnected",
      `The endpoint at ${url} refused the token or did not answer: ${messageOf(error)}`,
    );
  });
  const tools = async (): Promise<ServedTool[]> =>
    (await endpoint.listTools()).tools.map(({ name, description = "", inputSchema }) => ({
      name,
      description,
      inputSchema,
      async call(input, signal, tell) {
        const { isError, content } = await endpoint.callTool(
          { name, arguments: input as Record<string, unknown> },
          { signal, timeout: NO_TIMEOUT_MS, onprogress: ({ message }) => tell(message ?? "") },
        );
        return { ok: !isError, text: content.map((part) => (part.type === "text" ? part.text : "")).join("") };
      },
    }));
  await serveOnStdio(endpoint.getInstructions() ?? "", tools);
}
