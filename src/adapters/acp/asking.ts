// Puts a session's approvals and questions to the editor's user. Whoever answers first, here or elsewhere, decides.
import type {
  CreateElicitationRequest,
  PermissionOption,
  RequestPermissionRequest,
  ToolCall,
} from "@agentclientprotocol/sdk";
import { APPROVAL_CHOICES, questionIdOf } from "../../../protocol/enums.ts";
import type { QuestionNotice } from "../../../protocol/events.ts";
import { briefGrantText } from "../../../protocol/format/grant.ts";
import type { ApprovalRequest, ClarifyRequest } from "../../../protocol/views.ts";
import { describe, howToAnswer, type Question } from "../../cli/questions.ts";
import { askingCard } from "./cards.ts";
import type { Transcript } from "./transcript.ts";
import type { View } from "./view.ts";

const optionsFor = (request: ApprovalRequest): PermissionOption[] => [
  { optionId: "allow", name: "Allow", kind: "allow_once" },
  { optionId: "allow_session", name: `Allow for this session: ${briefGrantText(request)}`, kind: "allow_always" },
  { optionId: "allow_project", name: `Always allow in this project: ${briefGrantText(request)}`, kind: "allow_always" },
  { optionId: "deny", name: "Deny", kind: "reject_once" },
  { optionId: "deny_stop", name: "Deny and stop the task", kind: "reject_once" },
];

interface Open {
  question: Question;
  /** Set while the editor shows it. */
  shown?: AbortController;
  /** It has a card of its own, which must end with it. */
  hasCard?: boolean;
}

export class Asking {
  readonly #view: View;
  readonly #main: Transcript;
  readonly #open = new Map<string, Open>();

  constructor(view: View, main: Transcript) {
    this.#view = view;
    this.#main = main;
  }

  hear({ method, params }: QuestionNotice): void {
    if (params.conversation_id !== this.#view.id) return;
    if (method === "approval.request" || method === "clarify.request") {
      const open = { question: params };
      this.#open.set(questionIdOf(params), open);
      void this.#ask(open);
      return;
    }
    const toolCallId = questionIdOf(params);
    const open = this.#open.get(toolCallId);
    this.#open.delete(toolCallId);
    open?.shown?.abort();
    const status = /^(allow|answered)/.test(params.reason) ? "completed" : "failed";
    if (open?.hasCard) this.#view.outbox.send(this.#view.id, { sessionUpdate: "tool_call_update", toolCallId, status });
  }

  /** An editor drops its open requests when a prompt is cancelled. That is no answer, so they come again. */
  repeatDropped(): void {
    for (const open of this.#open.values()) if (!open.shown) void this.#ask(open);
  }

  withdraw(): void {
    for (const { shown } of this.#open.values()) shown?.abort();
  }

  async #ask(open: Open): Promise<void> {
    const { question } = open;
    open.shown = new AbortController();
    try {
      await ("approval_id" in question ? this.#approve(open, question) : this.#clarify(open, question));
    } catch {
      if (!open.shown.signal.aborted) this.#pointElsewhere(question);
    } finally {
      open.shown = undefined;
    }
  }

  #pointElsewhere(question: Question): void {
    this.#main.notice(`${describe(question)}\nAnswer in the panel, or with: ${howToAnswer(question)}`);
  }

  async #choose(open: Open, toolCall: ToolCall, options: PermissionOption[]): Promise<string | undefined> {
    const { id: sessionId, outbox, editor } = this.#view;
    if (!open.hasCard && toolCall.toolCallId === questionIdOf(open.question)) {
      outbox.send(sessionId, { sessionUpdate: "tool_call", ...toolCall });
      open.hasCard = true;
    }
    await outbox.sent();
    const cancellationSignal = open.shown?.signal;
    cancellationSignal?.throwIfAborted();
    const params: RequestPermissionRequest = { sessionId, toolCall, options };
    const { outcome } = await editor.request("session/request_permission", params, { cancellationSignal });
    return outcome.outcome === "selected" ? outcome.optionId : undefined;
  }

  async #approve(open: Open, request: ApprovalRequest): Promise<void> {
    const { approval_id, origin } = request;
    // The host's question is about its running call, if there is just one.
    const [running, another] = origin.kind === "host" ? this.#main.running : [];
    const card = askingCard(running && !another ? running : approval_id, request, this.#view.cwd);
    const picked = await this.#choose(open, card, optionsFor(request));
    const choice = APPROVAL_CHOICES.find((each) => each === picked);
    if (choice) await this.#view.host.call("approval.respond", { approval_id, choice });
  }

  async #clarify(open: Open, request: ClarifyRequest): Promise<void> {
    const { id: sessionId, can, editor, host, nested } = this.#view;
    const { request_id, question, choices } = request;
    let answer: unknown;
    if (can.elicitation?.form) {
      const field = { type: "string", title: "Answer", enum: choices.length ? choices : undefined } as const;
      const requestedSchema = { type: "object" as const, properties: { answer: field }, required: ["answer"] };
      const params: CreateElicitationRequest = { mode: "form", sessionId, message: question, requestedSchema };
      const reply = await editor.request("elicitation/create", params, { cancellationSignal: open.shown?.signal });
      if (reply.action === "accept") answer = (reply.content as { answer?: unknown } | undefined)?.answer;
    } else if (choices.length && !nested) {
      const options = choices.map((name) => ({ optionId: name, name, kind: "allow_once" as const }));
      answer = await this.#choose(open, { toolCallId: request_id, title: question, status: "pending" }, options);
    }
    if (typeof answer === "string") await host.call("clarify.respond", { request_id, answer });
    else if (!open.shown?.signal.aborted) this.#pointElsewhere(request);
  }
}
