import type { Interface } from "node:readline/promises";
import type { Client } from "../../protocol/client.ts";
import type { ApprovalChoice } from "../../protocol/enums.ts";
import { briefGrantText } from "../../protocol/format/grant.ts";
import type { ApprovalRequest, ClarifyRequest } from "../../protocol/views.ts";
import { progress } from "./output.ts";

export type Question = ApprovalRequest | ClarifyRequest;

const CHOICES: Record<string, ApprovalChoice> = {
  y: "allow",
  yes: "allow",
  a: "allow_session",
  p: "allow_project",
  n: "deny",
  no: "deny",
  s: "deny_stop",
};

export function describe(question: Question): string {
  if ("request_id" in question)
    return [question.question, ...question.choices.map((choice, i) => `  ${i + 1}. ${choice}`)].join("\n");
  const shown = (question.diff ?? question.command).trimEnd().replace(/^/gm, "  ");
  const scope = briefGrantText(question);
  return `${question.origin.name} asks: ${question.description}\n${shown}\n"Always" allows ${scope} in this session, or in this project.`;
}

export function howToAnswer(question: Question): string {
  return "approval_id" in question
    ? `rookery approve ${question.approval_id}\nAdd --always or --project to allow it from now on, or --deny to refuse it.`
    : `rookery answer ${question.request_id} ANSWER`;
}

export function promptFor(question: Question): string {
  return "approval_id" in question
    ? "Allow? [y]es, [a]lways in this session, always in this [p]roject, [n]o (and why), [s]top the task: "
    : "Answer: ";
}

/** Sends what the user typed. False if it was no answer. */
export async function answerWith({ call }: Client, question: Question, typed: string): Promise<boolean> {
  const text = typed.trim();
  if ("request_id" in question) {
    const answer = (/^\d+$/.test(text) && question.choices[Number(text) - 1]) || text;
    if (answer) await call("clarify.respond", { request_id: question.request_id, answer });
    return Boolean(answer);
  }
  const [, word = "", feedback] = /^(\w+)\W*(.*)$/.exec(text) ?? [];
  const choice = Object.hasOwn(CHOICES, word.toLowerCase()) ? CHOICES[word.toLowerCase()] : undefined;
  // "a quick question" is no approval.
  if (!choice || (feedback && choice.startsWith("allow"))) return false;
  await call("approval.respond", { approval_id: question.approval_id, choice, feedback: feedback || undefined });
  return true;
}

/** Asks on the terminal until there is an answer, or until `signal` says that it came from elsewhere. */
export async function askInPlace(
  client: Client,
  terminal: Interface,
  question: Question,
  signal: AbortSignal,
): Promise<void> {
  progress(describe(question), "yellow");
  while (!(await answerWith(client, question, await terminal.question(promptFor(question), { signal }))));
}
