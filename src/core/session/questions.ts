import { redact } from "../../config/environment.ts";
import type { Action, Answer, QuestionFacts } from "../state/entries.ts";
import { sessionGrant } from "../state/modes.ts";
import type { TurnRecord } from "../state/state.ts";
import type { Decision } from "./backend.ts";
import { cancel } from "./cancel.ts";
import { projectGrants, setProjectGrants } from "./grants.ts";
import type { Session } from "./session.ts";

/** Approvals and questions that wait for the user. Nobody else, and no timer, can answer one. */
export class Questions {
  readonly #session: Session;
  readonly #waiting = new Map<string, (answer: Answer) => void>();

  constructor(session: Session) {
    this.#session = session;
    session.onClose(() => {
      for (const resolve of this.#waiting.values()) resolve({ expired: true });
    });
  }

  /** A keyed question is put only once: asked again after a restart, it waits on, or has its answer. */
  ask(question: Omit<QuestionFacts, "id">): Promise<Answer> {
    const session = this.#session;
    const { key } = question;
    const answered = key === undefined ? undefined : session.state.answers.get(key);
    if (answered !== undefined) return Promise.resolve(session.read<"answer">(answered));
    let facts = key === undefined ? undefined : [...session.state.questions.values()].find((open) => open.key === key);
    if (!facts) {
      facts = { ...question, id: session.newId("q") };
      session.append({ type: "question", facts });
    }
    const { id } = facts;
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  /** False if the question is no longer open. */
  answer(id: string, answer: Answer): boolean {
    const question = this.#session.state.questions.get(id);
    if (!question) return false;
    if (question.action && answer.choice === "allow_project")
      setProjectGrants(this.#session, [...projectGrants(this.#session), sessionGrant(question.action)]);
    this.#session.append({ type: "answer", question: id, kind: question.action ? "approval" : "clarify", ...answer });
    this.#waiting.get(id)?.(answer);
    this.#waiting.delete(id);
    return true;
  }

  expire(which: (question: QuestionFacts) => boolean): void {
    for (const question of this.#session.state.questions.values()) {
      if (which(question)) this.answer(question.id, { expired: true });
    }
  }
}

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
      targets: undefined,
    },
  });
  if (choice?.startsWith("allow")) return undefined;
  if (choice === "deny_stop" && turn)
    cancel(session, turn.task, "The user denied an action and stopped the task.").catch(session.background);
  if (!choice) return { allowed: false, reason: text ?? "Nobody approved this." };
  return { allowed: false, feedback: text, reason: `The user denied this.${text ? ` They said: ${text}` : ""}` };
}
