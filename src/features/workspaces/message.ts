import { cut } from "../../../protocol/format/text.ts";
import { redact } from "../../config/environment.ts";
import type { Session } from "../../core/session/session.ts";
import type { Subject } from "./subject.ts";

const MAX_SUBJECT = 72;
const MAX_BODY = 2000;

function subjectLine(text: string): string {
  const [sentence = ""] = text.replace(/^#+\s+/, "").split(/\n|\.(?:\s|$)/);
  if (sentence.length <= MAX_SUBJECT) return sentence.trim();
  return `${sentence
    .slice(0, MAX_SUBJECT)
    .replace(/\s+\S*$/, "")
    .toWellFormed()}…`;
}

/** A commit message from what was asked: by the task that the worktree was made for, not by its follow-ups. */
export function messageFor(session: Session, { work, members, last }: Subject): string {
  if (work.is === "run") {
    const steps = members
      .filter(({ tree }) => tree.state === "open")
      .map(({ task }) => `- ${subjectLine(task.facts.label)}`);
    return `${subjectLine(work.facts.label) || work.id}\n\n${cut(steps.join("\n"), MAX_BODY)}`;
  }
  const task = session.state.task(last.tree.startedBy ?? last.tree.id) ?? work;
  const prompt = redact(session.promptAt(task.ref), session.setup.secrets).trim();
  // A label that nobody gave is the start of the prompt, with its lines joined.
  const isOwnLabel = !prompt.replace(/\s+/g, " ").startsWith(task.facts.label.replace(/…$/, ""));
  const subject = subjectLine(isOwnLabel ? task.facts.label : prompt) || task.id;
  const rest = prompt.startsWith(subject) ? prompt.slice(subject.length).replace(/^\./, "").trim() : prompt;
  return rest ? `${subject}\n\n${cut(rest, MAX_BODY)}` : subject;
}
