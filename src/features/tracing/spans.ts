// What journal entries mean as spans, in OpenTelemetry's GenAI conventions. Each is made whole when it ends.
import { type Attributes, SpanKind } from "@opentelemetry/api";
import { cut } from "../../../protocol/format/text.ts";
import { redact } from "../../config/environment.ts";
import type { Session } from "../../core/session/session.ts";
import type { Entry, EntryOf, Spent } from "../../core/state/entries.ts";
import type { Run, Task, Work } from "../../core/state/state.ts";
import { addSpent } from "../../core/state/state.ts";

const MAX_CONTENT = 32_000;

/** An external agent may give a call only a title, which can hold the command or the path. */
const TOOL_NAME = /^[A-Za-z_][\w-]{0,63}$/;

const FINISH_REASONS: Record<string, string> = { "tool-calls": "tool_call", "content-filter": "content_filter" };

export interface Finished {
  /** The names from which the ids of its trace, itself and its parent are made. */
  root: string;
  id: string;
  parent: string | undefined;
  name: string;
  kind: SpanKind;
  startTime: number;
  endTime: number;
  attributes: Attributes;
  failure: { type: string; text: string | undefined } | undefined;
}

interface Operation extends Pick<Finished, "id" | "startTime" | "endTime" | "attributes"> {
  operation: string;
  subject: string;
  kind?: SpanKind;
  failed?: string | false;
  error?: string;
}

/** A run that is resumed after it ended gets another span. */
const nameOf = (work: Work) => (work.is === "run" ? `${work.id}@${work.attemptStart}` : work.id);

const usageOf = ({ input, output, usd, estimated }: Spent): Attributes => ({
  "gen_ai.usage.input_tokens": input,
  "gen_ai.usage.output_tokens": output,
  "rookery.cost_usd": usd,
  "rookery.usage_estimated": estimated,
});

/** Its own turns' only, so that a sum over a trace's agents counts nothing twice. */
function ownUsage({ turns }: Task): Spent {
  const sum: Spent = {};
  for (const { spent = {} } of turns) addSpent(sum, spent);
  return sum;
}

export class SessionSpans {
  readonly #session: Session;
  readonly #withContent: boolean;
  readonly #emit: (span: Finished) => void;
  /** The running tool calls of each turn. */
  readonly #calls = new Map<string, Map<string, EntryOf<"tool">>>();

  constructor(session: Session, withContent: boolean, emit: (span: Finished) => void) {
    this.#session = session;
    this.#withContent = withContent;
    this.#emit = emit;
  }

  observe(entry: Entry, work: Work | undefined): void {
    if (entry.type === "task.ended" && work?.is === "task") this.#task(work, entry.at);
    else if (entry.type === "run.ended" && work?.is === "run") this.#run(work, entry.at);
    else if (entry.type === "model.call") this.#modelCall(entry);
    else if (entry.type === "tool") this.#calls.getOrInsert(entry.turn, new Map()).set(entry.call, entry);
    else if (entry.type === "tool.ended") {
      const started = this.#calls.get(entry.turn)?.get(entry.call);
      this.#calls.get(entry.turn)?.delete(entry.call);
      if (started) this.#toolCall(started, entry.at, !entry.ok && "tool_error", entry.preview);
    } else if (entry.type === "turn.ended") {
      for (const started of this.#calls.get(entry.turn)?.values() ?? []) this.#toolCall(started, entry.at, "cut_off");
      this.#calls.delete(entry.turn);
    }
  }

  /** The host's background work has no parent in the tree, but its key names the turn that started it. */
  #above({ parent, facts }: Work): Work | undefined {
    return parent ?? (facts.key?.includes("@") ? this.#session.state.task(facts.key.split("@", 1).join()) : undefined);
  }

  /** Anything that a person or a model wrote goes through here, and is left out unless it was asked for. */
  #content(text: () => string | undefined): string | undefined {
    const given = this.#withContent ? text() : undefined;
    return given && cut(redact(given, this.#session.setup.secrets), MAX_CONTENT);
  }

  #messages(text: () => string | undefined, message: object): string | undefined {
    const content = this.#content(text);
    return content && JSON.stringify([{ ...message, parts: [{ type: "text", content }] }]);
  }

  #finish(parent: Work | undefined, { operation, subject, kind, failed, error, ...span }: Operation): void {
    let root = parent;
    for (let next = parent; next; next = this.#above(next)) root = next;
    this.#emit({
      ...span,
      root: root ? nameOf(root) : span.id,
      parent: parent && nameOf(parent),
      name: `${operation} ${subject}`,
      kind: kind ?? SpanKind.INTERNAL,
      attributes: { "gen_ai.operation.name": operation, "session.id": this.#session.id, ...span.attributes },
      failure: failed ? { type: failed, text: this.#content(() => error) } : undefined,
    });
  }

  #work(work: Work, span: Omit<Operation, "id">): void {
    this.#finish(this.#above(work), {
      ...span,
      id: nameOf(work),
      failed: work.status === "failed" && `${work.is}_failed`,
      error: work.error,
      attributes: {
        ...span.attributes,
        [`rookery.${work.is}.id`]: work.id,
        "rookery.node.id": work.facts.node,
        "rookery.status": work.status,
      },
    });
  }

  #run(run: Run, endTime: number): void {
    // A run that comes from no file is labelled by whoever started it.
    const subject = run.facts.source ? run.facts.label : run.facts.driver;
    const attributes = { "gen_ai.workflow.name": subject, "rookery.run.nodes": run.nodes.size };
    const startTime = this.#session.read(run.attemptStart).at;
    this.#work(run, { operation: "invoke_workflow", subject, startTime, endTime, attributes });
  }

  #task(task: Task, endTime: number): void {
    const session = this.#session;
    const { facts, turns, instance, createdAt } = task;
    if (facts.kind === "command") return;
    const output = () => (task.status === "completed" ? session.outputOf(task) : undefined);
    const attributes = {
      "gen_ai.agent.name": facts.agent,
      "gen_ai.conversation.id": instance && `${session.id}/${instance.key}`,
      ...usageOf(ownUsage(task)),
      "rookery.task.kind": facts.kind,
      "rookery.task.turns": turns.length,
      "rookery.task.queued_ms": (turns[0]?.startedAt ?? endTime) - createdAt,
      "gen_ai.input.messages": this.#messages(() => session.promptAt(task.ref), { role: "user" }),
      "gen_ai.output.messages": this.#messages(output, { role: "assistant", finish_reason: "stop" }),
    };
    this.#work(task, { operation: "invoke_agent", subject: facts.agent, startTime: createdAt, endTime, attributes });
  }

  #inTurn({ turn, seq }: { turn: string; seq: number }, span: Omit<Operation, "id">): void {
    this.#finish(this.#session.state.turns.get(turn)?.task, { ...span, id: `${turn}#${seq}` });
  }

  #modelCall(entry: EntryOf<"model.call">): void {
    const { provider, model, ms, finish, failed, cacheRead, cacheWrite, ...spent } = entry.call;
    this.#inTurn(entry, {
      operation: "chat",
      subject: model,
      kind: SpanKind.CLIENT,
      startTime: entry.at - ms,
      endTime: entry.at,
      failed,
      attributes: {
        "gen_ai.provider.name": provider === "google" ? "gcp.gemini" : provider,
        "gen_ai.request.model": model,
        "gen_ai.response.finish_reasons": finish === undefined ? undefined : [FINISH_REASONS[finish] ?? finish],
        ...usageOf(spent),
        "gen_ai.usage.cache_read.input_tokens": cacheRead,
        "gen_ai.usage.cache_creation.input_tokens": cacheWrite,
      },
    });
  }

  #toolCall(started: EntryOf<"tool">, endTime: number, failed: string | false, result?: string): void {
    const subject = TOOL_NAME.test(started.name) ? started.name : (this.#content(() => started.name) ?? "other");
    const attributes = {
      "gen_ai.tool.name": subject,
      "gen_ai.tool.call.id": started.call,
      "gen_ai.tool.call.arguments": this.#content(() => JSON.stringify(started.input)),
      "gen_ai.tool.call.result": this.#content(() => result),
    };
    this.#inTurn(started, { operation: "execute_tool", subject, startTime: started.at, endTime, failed, attributes });
  }
}
