// Rookery's tools as an MCP server on standard input and output. The SDK loads with this file.
import { RookeryError } from "../../../protocol/errors.ts";
import { Context, environment, type WorkFlags } from "../../cli/context.ts";
import { patiently } from "../../cli/follow.ts";
import { insideAgent } from "../../cli/host-process.ts";
import { type ServedTool, serveOnStdio } from "../../lib/mcp-server.ts";
import type { LastingHost } from "../host-connection.ts";
import { reportProgress } from "./progress.ts";

export interface McpFlags extends WorkFlags {
  patience?: number;
}

const INSTRUCTIONS = `Rookery runs sub-agents for you, of any vendor, in this project. Delegate work that is large, parallel or best done by a specialist, and give each sub-agent all that it needs: it sees none of this conversation. Work runs in the background: start all that you can, then call \`wait\` with the ids. You can't approve what a sub-agent asks for, or widen its permissions: when a tool gives \`needs_user\`, tell the user, and never run those commands yourself. The user can watch, steer and approve in the panel, by running \`rookery\` in this directory.`;

/**
 * MCP clients pass on few variables, so sharing the user's own session would take its keys away.
 * They share one of their own in each directory, so that ids stay good when a client restarts.
 */
async function findSession({ call, client }: LastingHost, flags: McpFlags): Promise<string> {
  if (insideAgent) return new Context(client, flags).existingSession();
  const { permissions, budget } = flags;
  const workdir = process.cwd();
  const env = environment();
  const title = permissions ? `MCP client (${permissions})` : "MCP client";
  const { sessions } = await call("session.list", { workdir });
  const session_id =
    flags.session ?? (flags.new || budget ? undefined : sessions.find((row) => row.client === title)?.id);
  if (!session_id)
    return (await call("session.create", { workdir, title, client: title, permissions, budget, env })).session_id;
  await call("session.configure", { session_id, env, budget });
  return session_id;
}

export async function serveTools(host: LastingHost, flags: McpFlags): Promise<void> {
  let sessionId: Promise<string> | undefined;
  let served: Promise<ServedTool[]> | undefined;

  /** The user may delete the session, or fix a config, while this process runs. */
  async function inSession<Answer>(act: (session_id: string) => Promise<Answer>, mayRenew = true): Promise<Answer> {
    sessionId ??= findSession(host, flags);
    const found = sessionId;
    let id: string | undefined;
    try {
      id = await found;
      return await act(id);
    } catch (error) {
      const isGone = error instanceof RookeryError && error.kind === "session_not_found";
      if (sessionId === found && (isGone || !id)) sessionId = undefined;
      if (isGone && mayRenew) return inSession(act, false);
      throw error;
    }
  }

  const callOf =
    (name: string): ServedTool["call"] =>
    (input, signal, tell) =>
      inSession(async (session_id) => {
        const params = { session_id, name, input, permissions: flags.permissions, patience_seconds: flags.patience };
        const stop = reportProgress(host.client, session_id, tell, signal);
        try {
          // Only a call that starts nothing can be made again after a lost connection.
          await patiently(() => host.call("system.ping"));
          return { ok: true, ...(await (name === "wait" ? host.wait : host.call)("toolbox.call", params)) };
        } finally {
          stop();
        }
      });

  function tools(forListing: boolean): Promise<ServedTool[]> {
    if (served && !forListing) return served;
    served = inSession((session_id) => host.call("toolbox.list", { session_id })).then((listed) =>
      listed.tools.map((tool) => ({ ...tool, call: callOf(tool.name) })),
    );
    served.catch(() => {
      served = undefined;
    });
    return served;
  }

  if (!insideAgent)
    host.restorers.add(async () => {
      if (sessionId) await host.client.call("session.configure", { session_id: await sessionId, env: environment() });
    });
  await serveOnStdio(INSTRUCTIONS, tools);
}
