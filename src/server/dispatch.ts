import type { Method } from "../../protocol/common.ts";
import { messageOf, RookeryError } from "../../protocol/errors.ts";
import { nearest, oneLine } from "../../protocol/format/text.ts";
import { type MethodName, methods, tools } from "../../protocol/methods.ts";
import { parseArguments } from "../../protocol/validate.ts";
import type { Tool } from "../tools/tool.ts";
import { agentHandlers } from "./methods/agents.ts";
import { grantHandlers } from "./methods/grants.ts";
import { instanceHandlers } from "./methods/instances.ts";
import { playbookHandlers } from "./methods/playbooks.ts";
import { sessionHandlers } from "./methods/sessions.ts";
import { panelHandlers } from "./methods/settings.ts";
import { storageHandlers } from "./methods/storage.ts";
import { systemHandlers } from "./methods/system.ts";
import { workHandlers } from "./methods/task.ts";
import { turnHandlers } from "./methods/turn.ts";
import { workflowHandlers } from "./methods/workflows.ts";
import { type Handlers, type HostParts, type Peer, Request } from "./request.ts";

/** These tools' `session_id` names an agent, so only `session_key` names their session. */
const ADDRESSING = new Set(
  Object.entries(tools).flatMap(([name, { params }]) => ("session_id" in params.shape ? [`tools.${name}`] : [])),
);

const OWN_HANDLERS = {
  ...systemHandlers,
  ...sessionHandlers,
  ...grantHandlers,
  ...turnHandlers,
  ...storageHandlers,
  ...instanceHandlers,
  ...panelHandlers,
  ...workHandlers,
  ...workflowHandlers,
  ...playbookHandlers,
  ...agentHandlers,
};

function toolHandler(method: string, tool: Tool) {
  return ({ session_id, session_key: _key, ...args }: Record<string, unknown>, request: Request) => {
    if (ADDRESSING.has(method)) args.session_id = session_id;
    const session = request.freshSession;
    return tool.run(args, { session, caller: request.callerIn(session) });
  };
}

/** The handler of every method in the protocol: the host's own, its features' and its tools'. */
export function methodHandlers(
  added: Partial<Handlers<MethodName>>[],
  registry: ReadonlyMap<string, Tool>,
): Handlers<MethodName> {
  const handlers = Object.assign({}, OWN_HANDLERS, ...added);
  for (const [name, tool] of registry) handlers[`tools.${name}`] = toolHandler(`tools.${name}`, tool);
  const missing = Object.keys(methods).filter((name) => !handlers[name]);
  if (missing.length) throw new Error(`No feature handles ${missing.join(", ")}.`);
  return handlers;
}

/** Runs one call from any transport. Whatever it throws is a RookeryError. */
export async function dispatch(host: HostParts, peer: Peer, name: string, given: unknown): Promise<unknown> {
  if (!Object.hasOwn(methods, name)) {
    const near = nearest(name, Object.keys(methods));
    throw new RookeryError(
      "method_not_found",
      `There is no method "${oneLine(name)}". ${near ? `Did you mean "${near}"?` : "rpc.discover lists them."}`,
    );
  }
  const method: Method = methods[name as MethodName];
  if (peer.scope && !method.scoped)
    throw new RookeryError("forbidden", `Only the user can call ${name}, and this is an agent's token.`);
  try {
    const params = parseArguments(method.params, given);
    const request = new Request(host, peer, ADDRESSING.has(name) ? { ...params, session_id: undefined } : params);
    const result = await (host.handlers[name as MethodName] as (params: unknown, request: Request) => unknown)(
      params,
      request,
    );
    // Nobody hears of anything that a crash could still take back.
    for (const session of request.touched) await session.journal.synced();
    return result;
  } catch (error) {
    if (error instanceof RookeryError) throw error;
    host.services.log.error({ err: error, method: name }, "a call failed");
    throw new RookeryError(
      (error as NodeJS.ErrnoException).code === "ENOSPC" ? "storage_error" : "internal_error",
      messageOf(error),
    );
  }
}
