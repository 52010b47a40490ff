import { redact } from "../../config/environment.ts";
import type { Action } from "../state/entries.ts";
import type { TurnRecord } from "../state/state.ts";
import type { Decision } from "./backend.ts";
import { cancel } from "./cancel.ts";
import { Questions } from "./questions.ts";
import type { Session } from "./session.ts";

/** An approval shows all that it covers, so an action with more text than this can't be asked about. */
const MAX_SHOWN = 4_000_000;

/** Puts an action to the user: a turn's, or else an MCP client's. Returns the refusal, unless they allow it. */
export async function askUser(
  session: Session,
  turn: TurnRecord | undefined,
  action: Action,
): Promise<Decision | undefined> {
  const shown = (text: string) => redact(text, session.setup.secrets);
  const { description, subject, diff } = action;
  if (description.length + subject.length + (diff?.length ?? 0) > MAX_SHOWN)
    return { allowed: false, reason: "This is too large to show to the user for approval. Do it in smaller steps." };
  const { choice, text } = await session.service(Questions).ask({
    work: turn?.task.id ?? session.id,
    turn: turn?.id,
    action: {
      ...action,
      description: shown(description),
      subject: shown(subject),
      diff: diff && shown(diff),
    },
  });
  if (choice === "allow" || choice === "allow_session") return undefined;
  if (choice === "deny_stop" && turn)
    cancel(session, turn.task, "The user denied an action and stopped the task.").catch(session.background);
  if (!choice) return { allowed: false, reason: text ?? "Nobody approved this." };
  return { allowed: false, feedback: text, reason: `The user denied this.${text ? ` They said: ${text}` : ""}` };
}
