// An MCP server's tool as a function node.
import { messageOf } from "../../../../protocol/errors.ts";
import { isRecord } from "../../../../protocol/objects.ts";
import { redact } from "../../../config/environment.ts";
import { cancel } from "../../../core/session/cancel.ts";
import { Questions } from "../../../core/session/questions.ts";
import type { Session } from "../../../core/session/session.ts";
import type { Action } from "../../../core/state/entries.ts";
import { evaluatePolicy, modeOf } from "../../../core/state/modes.ts";
import { toolAction, toolName } from "../../../features/mcp-client/naming.ts";
import { McpServers } from "../../../features/mcp-client/servers.ts";
import { findJson } from "../../../lib/json-output.ts";
import type { RunContext } from "../../driver.ts";
import type { Fields, McpCallee } from "./flow.ts";

/** The tools of the servers that `name` may mean: the one that it spells out, or else all. */
export async function listMcpTools(session: Session, name: string) {
  const all = Object.keys(session.setup.config.mcpServers ?? {});
  const named = all.filter((server) => name.startsWith(toolName(server, "")));
  const failures: string[] = [];
  const lists = (named.length ? named : all).map(async (server): Promise<McpCallee[]> => {
    try {
      return (await session.service(McpServers).tools({ name: server })).map(({ name: tool, inputSchema }) => {
        const takes = isRecord(inputSchema.properties) ? inputSchema.properties : {};
        return { kind: "mcp", name: toolName(server, tool), server, tool, takes };
      });
    } catch (error) {
      failures.push(messageOf(error));
      return [];
    }
  });
  return { tools: (await Promise.all(lists)).flat(), failures };
}

/** Only what the tool declares, or the file spells out, leaves the host. `--var` gives text, where it may want more. */
function argumentsFor({ takes }: McpCallee, params: Fields, prefilled: Fields = {}): Fields {
  const declared = Object.entries(takes).flatMap(([key, schema]) => {
    if (!Object.hasOwn(params, key)) return [];
    const value = params[key];
    const wantsJson = isRecord(schema) && ["number", "integer", "boolean"].includes(String(schema.type));
    return [[key, wantsJson && typeof value === "string" ? (findJson(value)?.value ?? value) : value]];
  });
  return { ...prefilled, ...Object.fromEntries(declared) };
}

async function authorize({ session, run }: RunContext, id: string, action: Action): Promise<void> {
  const { state, setup } = session;
  const ruling = evaluatePolicy(action, modeOf(run.facts, state.mode), state.allowed, setup.config);
  if (ruling === "deny") throw new Error(`This run is read-only, so it can't call ${action.subject}.`);
  if (ruling === "allow") return;
  const key = `${run.id}@${run.attemptStart}:${id}#approval`;
  const { choice, text } = await session.service(Questions).ask({ work: run.id, key, action });
  if (choice === "allow" || choice === "allow_session") return;
  if (!choice) throw new Error(text ?? `Nobody approved ${action.subject}.`);
  if (choice === "deny_stop") await cancel(session, run, "The user denied an action and stopped the run.");
  throw new Error(`The user denied ${action.subject}.${text ? ` They said: ${text}` : ""}`);
}

/** Gets approval for the call, and returns it. */
export async function prepareMcpCall(
  context: RunContext,
  id: string,
  callee: McpCallee,
  params: Fields,
  prefilled?: Fields,
) {
  const { session, signal } = context;
  const { server, tool } = callee;
  const { secrets } = session.setup;
  const args = argumentsFor(callee, params, prefilled);
  await authorize(context, id, toolAction(server, tool, args, secrets));
  return async (): Promise<unknown> => {
    const { ok, text, structured } = await session.service(McpServers).call({ name: server }, tool, args, signal);
    if (!ok) throw new Error(redact(text, secrets));
    return JSON.parse(redact(JSON.stringify(structured ?? text), secrets));
  };
}
