// Rookery as an ACP agent on standard input and output. The SDK loads with this file.
import { realpathSync } from "node:fs";
import { isAbsolute } from "node:path";
import { Readable, Writable } from "node:stream";
import {
  type AgentContext,
  agent,
  type ClientCapabilities,
  type ContentBlock,
  type McpServer,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
  type SessionModeState,
} from "@agentclientprotocol/sdk";
import { MODES, type Mode } from "../../../protocol/enums.ts";
import { type ErrorName, messageOf, RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import { VERSION } from "../../../protocol/version.ts";
import { environment, type WorkFlags } from "../../cli/context.ts";
import { progress } from "../../cli/output.ts";
import type { LastingHost } from "../host-connection.ts";
import { EditorSession } from "./session.ts";

const SESSIONS_A_PAGE = 100;

const MODE_TEXTS: Record<Mode, [name: string, description: string]> = {
  "read-only": ["Read only", "Reads the project and changes nothing"],
  ask: ["Ask", "Asks before edits, commands and web requests"],
  edit: ["Edit", "Edits the project unasked; asks before commands and web requests"],
  full: ["Full", "Asks for nothing"],
};

/** Rookery's own codes mean other things in ACP. */
const ACP_CODES: Partial<Record<ErrorName, number>> = { invalid_params: -32602, session_not_found: -32002 };

/** The SDK would answer any other error with "Internal error", which is all that most editors show. */
function telling<Context, Answer>(handler: (context: Context) => Promise<Answer>) {
  return (context: Context): Promise<Answer> =>
    handler(context).catch((error) => {
      throw new RequestError((error instanceof RookeryError && ACP_CODES[error.kind]) || -32603, messageOf(error));
    });
}

function steeringParams(params: unknown): { sessionId: string; prompt: ContentBlock[] } {
  const { sessionId, prompt } = (params ?? {}) as Record<string, unknown>;
  if (typeof sessionId === "string" && Array.isArray(prompt)) return { sessionId, prompt };
  throw RequestError.invalidParams(undefined, "Give a sessionId, and a prompt that is a list of content blocks.");
}

interface Opening {
  sessionId: string;
  cwd: string;
  mcpServers?: McpServer[];
}

export async function serveEditor(host: LastingHost, flags: WorkFlags, nested: boolean): Promise<void> {
  const sessions = new Map<string, { session: EditorSession; following: Promise<void> }>();
  let can: ClientCapabilities = {};

  async function opened(sessionId: string): Promise<EditorSession> {
    const open = sessions.get(sessionId);
    if (!open)
      throw new RookeryError("session_not_found", `No session "${oneLine(sessionId)}" is open. Load it first.`);
    await open.following;
    return open.session;
  }

  async function leave(sessionId: string): Promise<void> {
    const open = sessions.get(sessionId);
    sessions.delete(sessionId);
    await open?.following.catch(() => {});
    await open?.session.close();
  }

  async function open(editor: AgentContext, opening: Opening, replay: boolean): Promise<{ modes: SessionModeState }> {
    const { sessionId, cwd, mcpServers = [] } = opening;
    await leave(sessionId);
    const snapshot = await host.call("session.resume", { session_id: sessionId, limit: replay ? undefined : 1 });
    if (realpathSync(cwd) !== snapshot.info.cwd)
      throw new RookeryError("invalid_params", `This session works in ${snapshot.info.cwd}, not in ${cwd}.`);
    const session = new EditorSession({ host, editor, can, nested }, snapshot);
    await session.open(replay ? snapshot.messages : [], mcpServers);
    const following = new Promise(setImmediate).then(() => session.follow(snapshot));
    following.catch((error) => progress(messageOf(error), "red"));
    sessions.set(sessionId, { session, following });
    const availableModes = MODES.map((id) => ({ id, name: MODE_TEXTS[id][0], description: MODE_TEXTS[id][1] }));
    return { modes: { currentModeId: snapshot.info.permissions, availableModes } };
  }

  async function cancel(sessionId: string): Promise<void> {
    const [session_id = ""] = sessionId.split("/");
    const session = await opened(session_id);
    const child = session.activity.children.get(sessionId);
    if (child) await host.call("subagent.interrupt", { subagent_id: child.task });
    else if (session_id === sessionId) await session.cancel();
  }

  const app = agent({ name: "rookery" })
    .onRequest("initialize", ({ params }) => {
      can = params.clientCapabilities ?? {};
      return {
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: "rookery", title: "Rookery", version: VERSION },
        agentCapabilities: {
          loadSession: true,
          promptCapabilities: { image: true, embeddedContext: true },
          mcpCapabilities: { http: true, sse: true },
          sessionCapabilities: { list: {}, resume: {}, close: {}, delete: {} },
        },
        _meta: { steering: { supported: true } },
      };
    })
    .onRequest(
      "session/new",
      telling(async ({ params, client }) => {
        if (!isAbsolute(params.cwd)) throw new RookeryError("invalid_params", "cwd must be an absolute path.");
        const { permissions, budget } = flags;
        const settings = { workdir: params.cwd, client: "Editor", permissions, budget, env: environment() };
        const { session_id: sessionId } = await host.call("session.create", settings);
        return { sessionId, ...(await open(client, { ...params, sessionId }, false)) };
      }),
    )
    .onRequest(
      "session/load",
      telling(({ params, client }) => open(client, params, true)),
    )
    .onRequest(
      "session/resume",
      telling(({ params, client }) => open(client, params, false)),
    )
    .onRequest(
      "session/list",
      telling(async ({ params }) => {
        const start = Number(params.cursor ?? 0);
        if (!Number.isInteger(start) || start < 0)
          throw new RookeryError("invalid_params", "That is no cursor of ours.");
        const end = start + SESSIONS_A_PAGE;
        const { sessions: rows } = await host.call("session.list", {
          workdir: params.cwd ?? undefined,
          limit: end + 1,
        });
        return {
          sessions: rows.slice(start, end).map(({ id, workdir, title, updated_at }) => ({
            sessionId: id,
            cwd: workdir,
            title: title || undefined,
            updatedAt: new Date(updated_at * 1000).toISOString(),
          })),
          nextCursor: rows.length > end ? String(end) : undefined,
        };
      }),
    )
    .onRequest(
      "session/close",
      telling(async ({ params: { sessionId } }) => {
        await (await opened(sessionId)).endPrompt();
        await leave(sessionId);
      }),
    )
    .onRequest(
      "session/delete",
      telling(async ({ params: { sessionId } }) => {
        await host.call("session.delete", { session_id: sessionId }).catch((error) => {
          if (error.kind !== "session_not_found") throw error;
        });
        await leave(sessionId);
      }),
    )
    .onRequest(
      "session/set_mode",
      telling(async ({ params: { sessionId, modeId } }) => {
        const permissions = MODES.find((mode) => mode === modeId);
        if (!permissions) throw new RookeryError("invalid_params", `There is no such mode. ${suggest(modeId, MODES)}`);
        await opened(sessionId);
        await host.call("session.configure", { session_id: sessionId, permissions });
      }),
    )
    .onRequest(
      "session/prompt",
      telling(async ({ params }) => (await opened(params.sessionId)).prompt(params.prompt)),
    )
    .onRequest(
      "_session/steering",
      steeringParams,
      telling(async ({ params }) => ({
        outcome: (await (await opened(params.sessionId)).steer(params.prompt)) ? "injected" : "promptRequired",
      })),
    )
    .onNotification("session/cancel", ({ params }) =>
      cancel(params.sessionId).catch((error) => progress(messageOf(error), "red")),
    );

  const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  await app.connect(ndJsonStream(Writable.toWeb(process.stdout), input)).closed;
  for (const { session } of sessions.values()) void session.close();
}
