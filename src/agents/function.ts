import type { FunctionCall } from "../../protocol/config.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Backend, Turn } from "../core/session/backend.ts";

/** A class, so that the costly signal is only made for a function that asks for it. */
class Call implements FunctionCall {
  readonly prompt: string;
  readonly workdir: string;
  readonly #turn: Turn;
  #steps = 0;

  constructor(turn: Turn) {
    this.prompt = turn.prompt;
    this.workdir = turn.workdir;
    this.#turn = turn;
  }

  get signal(): AbortSignal {
    return this.#turn.signal;
  }

  readonly stream = (text: string): void => this.#turn.text(text);

  readonly step: FunctionCall["step"] = async (name, input, work) => {
    const call = `step-${++this.#steps}`;
    this.#turn.toolStarted(call, name, input);
    try {
      const value = await work();
      this.#turn.toolEnded(call, { ok: true, text: JSON.stringify(value) ?? "" });
      return value;
    } catch (error) {
      this.#turn.toolEnded(call, { ok: false, text: messageOf(error) });
      throw error;
    }
  };
}

export const functionBackend: Backend<"function"> = {
  cancelGraceMs: 1000,
  steerable: () => false,
  probe: async () => ({ status: "ready", detail: "Runs in this process.", steerable: false }),
  async run(turn) {
    const output: unknown = await turn.agent.run(new Call(turn));
    return typeof output === "string" ? output : (JSON.stringify(output ?? undefined) ?? "");
  },
};
