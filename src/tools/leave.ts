import { RookeryError } from "../../protocol/errors.ts";
import type { Caller } from "../core/delegation.ts";
import type { Action } from "../core/entries.ts";

/** Throws unless the caller is the user, or its mode or the user allows this. */
export async function requireLeave({ agent, turn }: Caller, action: Action): Promise<void> {
  if (!agent || (!turn && agent.mode === "full")) return;
  const decision = await turn?.authorize(action);
  if (decision?.allowed) return;
  throw new RookeryError(
    "forbidden",
    decision?.reason ?? "This needs the user's approval, which only a turn can ask for.",
  );
}
