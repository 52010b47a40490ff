// Tool calls from an MCP client. It has no turn that could wait for the user, so the call stays pending.
import { once } from "node:events";
import type { Mode } from "../../../protocol/enums.ts";
import { evaluatePolicy } from "../../core/rules/policy.ts";
import type { Decision } from "../../core/session/backend.ts";
import { askUser } from "../../core/session/questions.ts";
import type { Session } from "../../core/session/session.ts";
import type { Action } from "../../core/state/entries.ts";
import { narrower } from "../../core/state/modes.ts";
import type { Caller } from "../../core/turn/caller.ts";
import { askLine } from "./wait-tool.ts";

const AGAIN = "Make it again with the same arguments to wait for its result: nothing is done twice.";
/** A tool that can return early has done so this long after it was told to. */
const GRACE_MS = 2000;

/** After this, the same arguments more likely mean a new call than a wish for the old result. */
const RESULT_KEPT_MS = 30 * 60_000;

class Call extends EventTarget {
  readonly key: string;
  readonly result: Promise<string>;
  /** The approval that it waits for. */
  question: string | undefined;
  readonly waitSignal = new AbortController();

  constructor(key: string, run: (call: Call) => Promise<string>) {
    super();
    this.key = key;
    this.result = Promise.resolve(this).then(run);
  }
}

export class PendingCalls {
  readonly #session: Session;
  /** Calls that have asked the user or taken too long, until their result is fetched. */
  readonly #held = new Set<Call>();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Returns the call's result, or why there is none yet: at once when it asks the user, and else when `waitSignal` ends. */
  async make(
    request: unknown,
    ceiling: Mode,
    waitSignal: AbortSignal,
    run: (caller: Caller) => Promise<string>,
  ): Promise<string> {
    const { state } = this.#session;
    const key = JSON.stringify([request, ceiling], (_name, value) =>
      value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value,
    );
    const call =
      [...this.#held].find((held) => held.key === key) ?? new Call(key, (call) => run(this.#callerOf(call, ceiling)));
    const open = () => state.questions.get(call.question ?? "");
    let grace: NodeJS.Timeout | undefined;
    const giveUp = () => call.dispatchEvent(new Event("waits"));
    waitSignal.addEventListener("abort", () => {
      if (open()) return giveUp();
      call.waitSignal.abort();
      grace = setTimeout(giveUp, GRACE_MS);
    });
    const ended = () => true;
    const hasEnded = await Promise.race([call.result.then(ended, ended), once(call, "waits").then(() => false)]);
    clearTimeout(grace);
    if (!hasEnded) {
      this.#keep(call);
      const question = open();
      const next = `${question ? "Tell the user. This call goes ahead once they approve." : "This call is still at work."} ${AGAIN}`;
      return JSON.stringify({ needs_user: question && [askLine(this.#session, question)], next });
    }
    return call.result.finally(() => this.#held.delete(call));
  }

  #keep(call: Call): void {
    if (this.#held.has(call)) return;
    this.#held.add(call);
    const dropLater = () => setTimeout(() => this.#held.delete(call), RESULT_KEPT_MS).unref();
    call.result.then(dropLater, dropLater);
  }

  #callerOf(call: Call, ceiling: Mode): Caller {
    const session = this.#session;
    const mode = narrower(ceiling, session.state.mode);
    const authorize = async (action: Action): Promise<Decision> => {
      const ruling = evaluatePolicy(session, action, narrower(mode, session.state.mode));
      if (typeof ruling === "object") return { allowed: false, reason: ruling.denied };
      if (ruling === "allow") return { allowed: true };
      const answer = askUser(session, undefined, action);
      call.question = [...session.state.questions.keys()].at(-1);
      this.#keep(call);
      call.dispatchEvent(new Event("waits"));
      return (await answer) ?? { allowed: true };
    };
    return {
      agent: { mode, access: { cap: ceiling }, depth: 0 },
      client: { authorize },
      waitSignal: call.waitSignal.signal,
    };
  }
}
