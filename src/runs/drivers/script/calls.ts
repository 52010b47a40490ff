// Turns a script's calls into the run's effects. A call's key is its content and occurrence, not its position.
import { hash } from "node:crypto";
import * as z from "zod";
import { message, revision, string } from "../../../../protocol/common.ts";
import { messageOf } from "../../../../protocol/errors.ts";
import { oneLine } from "../../../../protocol/format/text.ts";
import { isRecord } from "../../../../protocol/objects.ts";
import { check, pathText } from "../../../../protocol/validate.ts";
import { returnedBy, textOf } from "../../../core/session/run-summary.ts";
import type { NodePlan } from "../../../core/state/entries.ts";
import { modeOf } from "../../../core/state/modes.ts";
import type { Work } from "../../../core/state/state.ts";
import { runCheck } from "../../../core/task/verify.ts";
import { SessionInstanceContext } from "../../../core/turn/instance-context.ts";
import { findJson } from "../../../lib/json-output.ts";
import { FairSemaphore, Permit } from "../../../lib/semaphore.ts";
import { BatchedStart } from "../../batched-start.ts";
import type { RunContext } from "../../driver.ts";
import { planWithin } from "../../library/start.ts";
import type { Delivery, Said } from "../../quickjs/messages.ts";
import { compareAttempts } from "./attempts.ts";
import { changesSince } from "./changes.ts";
import type { ScriptDefinition } from "./definition.ts";
import { type Outcome, Outcomes } from "./outcomes.ts";
import { agentCall, modeWanted, UnknownAgent, workerFor, workerRequest } from "./workers.ts";

export type Call = Extract<Said, { type: "call" }>;

const COMMANDS_AT_A_TIME = 4;

const workflowName = z.union(
  [string.min(1), z.object({ scriptPath: string }).transform(({ scriptPath }) => scriptPath)],
  {
    error: "takes a name or { scriptPath }",
  },
);
const changesOptions = z.strictObject({ base: revision.nullish() }).nullable();

interface Prepared {
  key: string;
  node?: NodePlan;
  start(): Promise<Outcome>;
}

/** A call that is a node of the run: a task or a sub-workflow. */
interface NodeCall {
  content: unknown;
  plan: Omit<NodePlan, "id">;
  writes: boolean;
  /** A later call may depend on it, other than through its result. */
  leavesTraces: boolean;
  conversation?: string;
  begin(key: string): Promise<Work>;
  outcomeOf(work: Work): Pick<Delivery, "value" | "error">;
}

function parsed<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const checked = check(schema, value);
  if (!checked.problems) return checked.value;
  throw new Error(
    checked.problems.map(({ path, message }) => [pathText(path), message].filter(Boolean).join(": ")).join("; "),
  );
}

export class Calls {
  readonly outcomes: Outcomes;
  readonly #context: RunContext;
  readonly #definition: ScriptDefinition;
  readonly #occurrences = new Map<string, number>();
  readonly #commands = new FairSemaphore(() => COMMANDS_AT_A_TIME);
  /** Each starts several git processes, and no script needs approval for it. */
  readonly #comparisons = new FairSemaphore(() => 1);
  /** None in a replay, where every recorded outcome must be at hand before the first is told. */
  readonly #starts: BatchedStart<[Call, Prepared]> | undefined;
  #reusable: Record<string, string> | undefined;
  /** The last work that may have changed files, of those whose outcome the script has had. */
  #lastWriter = "";
  /** Where the latest work that the script has heard from ended: in each conversation, and under "" of the writers. */
  readonly #traces = new Map<string | undefined, number>();

  constructor(context: RunContext, definition: ScriptDefinition) {
    this.#context = context;
    this.#definition = definition;
    this.#reusable = definition.reuse?.outcomes;
    this.outcomes = new Outcomes(context.signal);
    this.outcomes.oneByOne = Boolean(this.#reusable) || context.run.values.size > 1 || context.run.nodes.size > 0;
    if (!this.outcomes.oneByOne) this.#starts = new BatchedStart(context.signal, this.#begin);
  }

  /** Calls whose outcome the script has not had. */
  get owed(): number {
    return this.outcomes.owed + (this.#starts?.waiting ?? 0);
  }

  start(calls: readonly Call[]): void {
    const prepared = calls.map((call): [Call, Prepared] => [call, this.#prepare(call)]);
    const fresh = prepared.flatMap(([, { node }]) => (node && !this.#context.run.nodes.has(node.id) ? node : []));
    // Those that the run has no room for are refused one by one as they start.
    if (!this.#added(fresh)) fresh.every((node) => this.#added([node]));
    if (this.#starts) this.#starts.add(prepared);
    else prepared.forEach(this.#begin);
  }

  readonly #begin = ([{ id, name }, { key, start }]: [Call, Prepared]): void => {
    const outcome = start().catch((error) =>
      this.#refuse(key, `${name}(): ${messageOf(error)}`, error instanceof UnknownAgent),
    );
    this.outcomes.expect(id, outcome);
  };

  #added(nodes: NodePlan[]): boolean {
    try {
      this.#context.addNodes(nodes);
      return true;
    } catch {
      return false;
    }
  }

  #keyOf(content: unknown): string {
    const digest = hash("sha256", JSON.stringify(content)).slice(0, 16);
    const occurrence = (this.#occurrences.get(digest) ?? 0) + 1;
    this.#occurrences.set(digest, occurrence);
    return `${digest}-${occurrence}`;
  }

  #prepare(call: Call): Prepared {
    try {
      return this[call.name](call);
    } catch (error) {
      return { key: this.#keyOf([call.name, messageOf(error)]), start: () => Promise.reject(error) };
    }
  }

  agent({ args: [prompt, options = null], phase }: Call): Prepared {
    const context = this.#context;
    const definition = this.#definition;
    if (options !== null && !isRecord(options)) throw new Error("its options must be an object.");
    const given: Record<string, unknown> = Object.assign(options ?? {}, { prompt });
    for (const key in given) if (given[key] === null) delete given[key];
    const call = parsed(agentCall, given);
    const worker = workerFor(context, call, definition);
    const { label, phase: ownPhase, ...content } = call;
    const writes = modeWanted(context, call, definition) !== undefined;
    return this.#asNode({
      content: [content, call.model ?? definition.model, call.allowedTools ?? definition.allowedTools],
      plan: {
        agent: worker.agent,
        label: oneLine(label || call.prompt),
        phase: ownPhase ?? phase,
      },
      writes,
      leavesTraces: writes || call.conversationId !== undefined,
      conversation: call.conversationId,
      begin: (key) => context.task(key, () => workerRequest(context, call, definition, worker)),
      outcomeOf(work) {
        if (work.status !== "completed") return { value: null };
        const reply = textOf(context.session, work);
        return { value: call.schema || call.json ? (findJson(reply)?.value ?? null) : reply };
      },
    });
  }

  workflow({ args: [which, args], phase }: Call): Prepared {
    const context = this.#context;
    const { session, run } = context;
    const name = parsed(workflowName, which);
    const writes = modeOf(run.facts, session.state.mode) !== "read-only";
    return this.#asNode({
      content: ["workflow", name, args],
      plan: { agent: "workflow", label: oneLine(name), phase },
      writes,
      leavesTraces: writes,
      begin: (key) => context.subRun(key, () => planWithin(context, name, { args })),
      outcomeOf(work) {
        if (work.status !== "completed")
          return { error: `The workflow "${name}" ended as ${work.status}. ${work.error}` };
        const returned = work.is === "run" ? returnedBy(session, work) : undefined;
        return { value: returned === undefined ? textOf(session, work) : returned };
      },
    });
  }

  changes({ args: [options] }: Call): Prepared {
    const base = parsed(changesOptions, options)?.base ?? undefined;
    return this.#asLook(["changes", base], this.#comparisons, () => changesSince(this.#context, base));
  }

  runCheck({ args: [given] }: Call): Prepared {
    const command = parsed(message, given);
    return this.#asLook(["runCheck", command], this.#commands, () => this.#check(this.#context.run, command));
  }

  compareAttempts({ args: [given] }: Call): Prepared {
    const command = parsed(message.nullish(), given) ?? undefined;
    return this.#asLook(["compareAttempts", command], this.#commands, () =>
      compareAttempts(this.#context, command, (task, line) => this.#check(task, line)),
    );
  }

  /** With the run's permissions, in the directory of `work`. */
  async #check(work: Work, command: string) {
    const { session, run, signal } = this.#context;
    const agent = { ...session.setup.host, permissions: undefined };
    const instance = work.is === "task" ? work.instance : undefined;
    const instanceContext = new SessionInstanceContext(session, agent, instance, run.facts);
    const { verdict, missing = "" } = await runCheck(instanceContext, work, command, signal);
    if (verdict === "unverified") throw new Error(missing);
    return { ok: verdict === "accomplished", output: missing };
  }

  #asNode({ content, plan, writes, leavesTraces, conversation, begin, outcomeOf }: NodeCall): Prepared {
    const context = this.#context;
    const key = this.#keyOf(content);
    const earlier = context.session.state.work.get(this.#reusable?.[key] ?? "");
    const { nodes, setAside } = context.run;
    const isRedone = (nodes.get(key) ?? setAside?.get(key))?.changes;
    const reused = earlier?.status === "completed" && !isRedone ? earlier : undefined;
    this.#dropIfOutdated(key, conversation);
    if (!reused && leavesTraces) this.#reusable = undefined;
    // The keys of later looks depend on exactly which writers the script has heard from.
    if (writes) this.outcomes.oneByOne = true;
    const start = async (): Promise<Outcome> => {
      if (reused && context.run.nodes.has(key)) context.mark(key, "completed");
      const work = reused ?? (await begin(key));
      const read = () => {
        // A sub-workflow keeps its id when a part of it is done again.
        if (writes) this.#lastWriter = work.is === "run" && work.redoing ? `${work.id}@${work.end}` : work.id;
        if (writes) this.#traces.set("", work.end ?? 0);
        if (conversation) this.#traces.set(conversation, work.end ?? 0);
        const { input, output } = reused ? { input: 0, output: 0 } : work.used;
        const { value, error } = outcomeOf(work);
        return { value, error, at: work.endedAt, input, output };
      };
      return { position: work.end ?? 0, read };
    };
    return { key, node: Object.assign(plan, { id: key, internal: true }), start };
  }

  /** What a redo set aside is of no use if the files, or its conversation, have changed since it started. */
  #dropIfOutdated(key: string, conversation: string | undefined): void {
    const { session, run, signal } = this.#context;
    const started = run.setAside?.get(key)?.work?.ref ?? Infinity;
    const isOutdated = ["", conversation].some((trace) => (this.#traces.get(trace) ?? 0) > started);
    if (isOutdated && !signal.aborted) session.append({ type: "run.undone", run: run.id, reset: [key] });
  }

  /** A look at the workdir is taken anew if a resumed run had to redo a writer before it. */
  #asLook(content: unknown, semaphore: FairSemaphore, look: () => Promise<unknown>): Prepared {
    const { run } = this.#context;
    let key = this.#keyOf([content, this.#lastWriter]);
    while (run.values.has(`${key}+`) || this.#endedTheRun(key)) key += "+";
    const start = async () => {
      // It queues ahead of `call`, which is what a pause holds back. A recorded one must be at hand at once.
      const permit = new Permit(run.id);
      if (!run.values.has(key)) await permit.enter([semaphore]);
      const value = await this.#context.call(key, look).finally(() => permit.leave());
      const { position, at } = this.#recorded(`${key}:told`, null);
      return { position, read: () => ({ value, at }) };
    };
    return { key, start };
  }

  /** A check that failed before the run was resumed, and that no task followed. It may have been fixed by hand. */
  #endedTheRun(key: string): boolean {
    const { session, run } = this.#context;
    const position = run.values.get(key) ?? Infinity;
    if (position > run.attemptStart) return false;
    const { value } = session.read<"run.value">(position);
    return (
      isRecord(value) && value.ok === false && [...run.nodes.values()].every(({ work }) => !work || work.ref < position)
    );
  }

  /** A refusal has its place among the outcomes too. It holds until the run is resumed from an end. */
  #refuse(key: string, error: string, fatal: boolean): Outcome {
    const { run, signal } = this.#context;
    signal.throwIfAborted();
    const { position, value } = this.#recorded(`${key}:refused@${run.attemptStart}`, fatal ? { fatal: error } : error);
    if (run.nodes.has(key)) this.#context.mark(key, "failed", error);
    return {
      position,
      read: () => (isRecord(value) ? { error: String(value.fatal), fatal: true } : { error: String(value) }),
    };
  }

  /** Unlike `RunContext.call`, this waits for nothing, so no other outcome can be told in between. */
  #recorded(key: string, value: unknown) {
    const { session, run } = this.#context;
    if (!run.values.has(key)) session.append({ type: "run.value", run: run.id, key, value });
    const position = run.values.get(key) ?? 0;
    return { ...session.read<"run.value">(position), position };
  }
}
