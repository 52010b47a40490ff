import { cut } from "../../protocol/text.ts";
import type { Decision } from "./backend.ts";
import type { Action } from "./entries.ts";
import { redact } from "./environment.ts";
import { cancel } from "./live.ts";
import { Questions } from "./questions.ts";
import type { Session } from "./session.ts";
import type { TurnRecord } from "./state.ts";

export const LONGEST_DIFF = 100_000;

/** Puts an action to the user: a turn's, or else an MCP client's. Returns the refusal, unless they allow it. */
export async function askUser(
  session: Session,
  turn: TurnRecord | undefined,
  action: Action,
): Promise<Decision | undefined> {
  const shown = (text: string) => redact(text, session.setup.secrets);
  const { description, subject, diff } = action;
  const { choice, text } = await session.part(Questions).ask({
    work: turn?.task.id ?? session.id,
    turn: turn?.id,
    action: {
      ...action,
      description: shown(description),
      subject: shown(subject),
      diff: diff && cut(shown(diff), LONGEST_DIFF),
    },
  });
  if (choice === "allow" || choice === "allow_session") return undefined;
  if (choice === "deny_stop" && turn)
    cancel(session, turn.task, "The user denied an action and stopped the task.").catch(session.background);
  const reason = choice ? `The user denied this.${text ? ` They said: ${text}` : ""}` : "Nobody approved this.";
  return { allowed: false, feedback: text, reason };
}
