import type { FunctionCall } from "../../protocol/config.ts";
import type { Backend, Turn } from "../core/backend.ts";

/** A class, so that the costly signal is only made for a function that asks for it. */
class Call implements FunctionCall {
  readonly prompt: string;
  readonly workdir: string;
  readonly #turn: Turn;

  constructor(turn: Turn) {
    this.prompt = turn.prompt;
    this.workdir = turn.workdir;
    this.#turn = turn;
  }

  get signal(): AbortSignal {
    return this.#turn.signal;
  }

  readonly stream = (text: string): void => this.#turn.text(text);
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
