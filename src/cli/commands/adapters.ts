import type { Command } from "commander";
import { limitsWork, type WorkFlags } from "../context.ts";
import { connectOrStart, insideAgent, useOwnHome } from "../host-process.ts";
import { LastingHost } from "../lasting-host.ts";
import { EXIT } from "../output.ts";

export function addAdapterCommands(program: Command): void {
  limitsWork(program.command("acp"))
    .description("be an editor's agent: speak ACP on standard input and output")
    .action(async function () {
      const nested = insideAgent;
      if (nested) useOwnHome();
      const [{ serveEditor }, client] = await Promise.all([import("../acp/agent.ts"), connectOrStart()]);
      await serveEditor(new LastingHost(client), this.optsWithGlobals<WorkFlags>(), nested);
      // The work goes on in the host, and calls that wait for it would keep this process up.
      process.exit(EXIT.ok);
    });
}
