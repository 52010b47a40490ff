import type { outsideMethods } from "../../../protocol/methods/toolbox.ts";
import { narrower } from "../../core/state/modes.ts";
import { type Caller, callerOfScope } from "../../core/turn/caller.ts";
import type { Handlers } from "../../server/request.ts";

const toolbox = () => import("./tools.ts");

export const outsideHandlers: Handlers<keyof typeof outsideMethods> = {
  "toolbox.list": async (_params, { freshSession }) => ({ tools: await (await toolbox()).listTools(freshSession) }),

  async "toolbox.call"({ name, input, permissions, patience_seconds }, { peer, freshSession: session }) {
    const [{ callTool }, { OutsideCalls }] = await Promise.all([toolbox(), import("./pending-calls.ts")]);
    const waitSignal = new AbortController();
    const timer = setTimeout(() => waitSignal.abort(), patience_seconds * 1000);
    const run = (caller: Caller) => callTool(name, input, { session, caller });
    const { scope } = peer;
    const calling = scope
      ? run({
          ...callerOfScope(session, { ...scope, mode: narrower(scope.mode, permissions) }),
          waitSignal: waitSignal.signal,
        })
      : // With `full` as its ceiling, it follows the session's mode.
        session.service(OutsideCalls).make([name, input], permissions ?? "full", waitSignal.signal, run);
    return { text: await calling.finally(() => clearTimeout(timer)) };
  },
};
