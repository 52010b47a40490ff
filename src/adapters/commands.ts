import type { Command } from "commander";
import { limitsWork, positiveNumber, startsWork, type WorkFlags } from "../cli/context.ts";
import { connectOrStart, insideAgent, useOwnHome } from "../cli/host-process.ts";
import { EXIT } from "../cli/output.ts";
import { LastingHost } from "./host-connection.ts";
import type { McpFlags } from "./mcp/server.ts";

export function addAdapterCommands(program: Command): void {
  startsWork(program.command("mcp"))
    .description("give another agent Rookery's tools: speak MCP on standard input and output")
    .option(
      "--patience <seconds>",
      "a tool that waits returns after this, and its work goes on (default: 45)",
      positiveNumber,
    )
    .option("--relay <url>", "only pass calls on to a host's tool endpoint, with the token in ROOKERY_MCP_TOKEN")
    .action(async function () {
      const flags = this.optsWithGlobals<McpFlags & { relay?: string }>();
      if (flags.relay) await (await import("./mcp/relay.ts")).relay(flags.relay);
      else {
        const [{ serveTools }, client] = await Promise.all([import("./mcp/server.ts"), connectOrStart()]);
        await serveTools(new LastingHost(client), flags);
      }
      process.exit(EXIT.ok);
    });

  limitsWork(program.command("acp"))
    .description("be an editor's agent: speak ACP on standard input and output")
    .action(async function () {
      const nested = insideAgent;
      if (nested) useOwnHome();
      const [{ serveEditor }, client] = await Promise.all([import("./acp/agent.ts"), connectOrStart()]);
      await serveEditor(new LastingHost(client), this.optsWithGlobals<WorkFlags>(), nested);
      // The work goes on in the host, and calls that wait for it would keep this process up.
      process.exit(EXIT.ok);
    });
}
