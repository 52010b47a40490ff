import type { toolboxMethods } from "../../../protocol/methods/toolbox.ts";
import { narrower } from "../../core/state/modes.ts";
import { type Caller, callerOfScope } from "../../core/turn/caller.ts";
import type { Handlers } from "../../server/request.ts";
import type { Feature } from "../feature.ts";

const toolbox = () => import("./tools.ts");

const methods: Handlers<keyof typeof toolboxMethods> = {
  "toolbox.list": async (_params, { host, freshSession }) => ({
    tools: await (await toolbox()).listTools(host.tools, freshSession),
  }),

  async "toolbox.call"({ name, input, permissions, patience_seconds }, { host, peer, freshSession: session }) {
    const [{ callTool }, { PendingCalls }] = await Promise.all([toolbox(), import("./pending-calls.ts")]);
    const waitSignal = new AbortController();
    const timer = setTimeout(() => waitSignal.abort(), patience_seconds * 1000);
    const run = (caller: Caller) => callTool(host.tools, name, input, { session, caller });
    const { scope } = peer;
    const calling = scope
      ? run({
          ...callerOfScope(session, { ...scope, mode: narrower(scope.mode, permissions) }),
          waitSignal: waitSignal.signal,
        })
      : // With `full` as its ceiling, it follows the session's mode.
        session.service(PendingCalls).make([name, input], permissions ?? "full", waitSignal.signal, run);
    return { text: await calling.finally(() => clearTimeout(timer)) };
  },
};

export const mcpServer: Feature = { methods };
