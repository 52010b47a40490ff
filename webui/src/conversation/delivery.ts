import type { Target } from "../../../protocol/common.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { HOST_TARGET } from "../../../protocol/target.ts";
import { call } from "../lib/connection.ts";

export type Way = "send" | "steer" | "queue";

/** Why nothing was sent. */
export type Refusal = "no_turn" | "unsupported" | "busy";

export interface Delivery {
  sessionId: string;
  /** None for the host. */
  target: Target | undefined;
  text: string;
  /** The same for each try at one message, so that a try whose answer was lost isn't doubled. */
  key: string;
}

export async function deliver(
  way: Way,
  { sessionId: session_key, target, text, key }: Delivery,
): Promise<Refusal | undefined> {
  if (way === "steer") {
    const steer = { session_key, ...(target ?? HOST_TARGET), text, idempotency_key: key };
    const { status } = await call("subagents.instance.steer", steer);
    return status === "injected" ? undefined : status;
  }
  try {
    const busy = way === "queue" ? "queue" : undefined;
    await call("turn.send", { session_key, target, content: text, busy, idempotency_key: key });
    return undefined;
  } catch (error) {
    if (error instanceof RookeryError && error.kind === "turn_in_progress") return "busy";
    throw error;
  }
}
