import type { outsideMethods } from "../../../protocol/methods/outside.ts";
import { callerOfScope } from "../../core/delegation.ts";
import { narrower } from "../../core/permissions.ts";
import type { Handlers } from "../request.ts";

const toolbox = () => import("../../tools/outside-toolbox.ts");

export const outsideHandlers: Handlers<keyof typeof outsideMethods> = {
  "toolbox.list": async (_params, { freshSession }) => ({ tools: await (await toolbox()).listTools(freshSession) }),

  async "toolbox.call"({ name, input, permissions, patience_seconds }, { peer, freshSession: session }) {
    // With `full` as its ceiling, it follows the session's mode.
    const scope = peer.scope ?? { sessionId: session.id, mode: "full", depth: 0 };
    const caller = callerOfScope(session, { ...scope, mode: narrower(scope.mode, permissions) });
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), patience_seconds * 1000);
    const context = { session, caller: { ...caller, patience: patience.signal } };
    return { text: await (await toolbox()).callTool(name, input, context).finally(() => clearTimeout(timer)) };
  },
};
