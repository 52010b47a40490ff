// An MCP server's tool as a function node.
import { isRecord } from "../../../../protocol/objects.ts";
import { evaluatePolicy } from "../../../core/rules/policy.ts";
import { cancel } from "../../../core/session/cancel.ts";
import { firstHook } from "../../../core/session/hooks.ts";
import { Questions } from "../../../core/session/questions.ts";
import type { Session } from "../../../core/session/session.ts";
import type { Action } from "../../../core/state/entries.ts";
import { modeOf } from "../../../core/state/modes.ts";
import { findJson } from "../../../lib/json-output.ts";
import type { RunContext } from "../../driver.ts";
import type { Fields, McpCallee } from "./flow.ts";

export async function listMcpTools(session: Session, name: string) {
  const { tools = [], failures = [] } =
    (await firstHook(session, (hooks) => hooks.externalTools)?.list(session, name)) ?? {};
  return { tools: tools.map((tool): McpCallee => ({ kind: "mcp", ...tool })), failures };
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
  const mode = modeOf(run.facts, session.state.mode);
  if (mode === "read-only") throw new Error(`This run is read-only, so it can't call ${action.subject}.`);
  const ruling = evaluatePolicy(session, action, mode);
  if (typeof ruling === "object") throw new Error(`This run can't call ${action.subject}. ${ruling.denied}`);
  if (ruling === "allow") return;
  const key = `${run.id}@${run.attemptStart}:${id}#approval`;
  const { choice, text } = await session.service(Questions).ask({ work: run.id, key, action });
  if (choice?.startsWith("allow")) return;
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
  const tools = firstHook(session, (hooks) => hooks.externalTools);
  if (!tools) throw new Error(`This host can't call ${callee.name}.`);
  const { action, call } = tools.prepare(session, callee, argumentsFor(callee, params, prefilled));
  await authorize(context, id, action);
  return () => call(signal);
}
