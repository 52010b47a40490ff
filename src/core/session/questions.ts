import type { Answer, QuestionFacts } from "../state/entries.ts";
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
