import { hasEnded } from "../../protocol/enums.ts";
import { overLimit } from "../../protocol/errors.ts";
import { Questions } from "../core/session/questions.ts";
import { agentFor } from "../core/session/roster.ts";
import type { Session } from "../core/session/session.ts";
import type { NodeChanges, NodePlan, Origin } from "../core/state/entries.ts";
import { narrower } from "../core/state/modes.ts";
import { lineage, type Run, type Work } from "../core/state/state.ts";
import { startTask } from "../core/task/start-task.ts";
import { accessUnder } from "../core/turn/caller.ts";
import type { NodeAccess, RunContext, RunPlan, WorkerRequest } from "./driver.ts";

export interface SubRuns {
  start(plan: RunPlan, origin: Origin): Run;
  resume(run: Run): void;
}

export function checkRunSize(session: Session, size: number): void {
  const { tasksPerRun } = session.setup.config.limits;
  if (size > tasksPerRun) throw overLimit("tasksPerRun", tasksPerRun, `The run would have ${size} tasks`);
}

/** A model, a pool and an instance belong to the agent that they were chosen for. */
function withChanges(request: WorkerRequest, { prompt, readable, agent }: NodeChanges = {}): WorkerRequest {
  let changed = request;
  if (prompt) changed = { ...changed, prompt, options: { readable, ...changed.options } };
  if (!agent) return changed;
  return { ...changed, agent, instance: undefined, options: { ...changed.options, model: undefined, pool: undefined } };
}

/** The run manager's side of a driver's effects. */
export class JournaledContext implements RunContext {
  readonly session: Session;
  readonly run: Run;
  readonly signal: AbortSignal;
  readonly #subRuns: SubRuns;

  constructor(session: Session, run: Run, signal: AbortSignal, subRuns: SubRuns) {
    this.session = session;
    this.run = run;
    this.signal = signal;
    this.#subRuns = subRuns;
  }

  async task(node: string, request: () => WorkerRequest): Promise<Work> {
    const work =
      this.#existing(node) ?? this.#startTask(node, withChanges(request(), this.run.nodes.get(node)?.changes));
    while (!hasEnded(work)) await this.session.changed(work);
    return work;
  }

  async subRun(node: string, plan: () => RunPlan | Promise<RunPlan>, access?: NodeAccess): Promise<Work> {
    let work = this.#existing(node);
    if (!work) {
      const { depth } = this.session.setup.config.limits;
      if (this.run.facts.depth >= depth) throw overLimit("depth", depth, "Workflows are nested too deep");
      const planned = await plan();
      this.signal.throwIfAborted();
      this.#checkRoom(planned.nodes?.length ?? 0);
      work = this.#subRuns.start(planned, { ...this.#originOf(node, access), depth: this.run.facts.depth + 1 });
    } else if (work.is === "run" && this.#isUnfinished(work)) {
      this.#subRuns.resume(work);
    }
    await this.session.ended(work);
    return work;
  }

  async call<Value>(key: string, compute: () => Value | Promise<Value>): Promise<Value> {
    const { session, run } = this;
    const stored = run.values.get(key);
    if (stored !== undefined) return structuredClone(session.read<"run.value">(stored).value) as Value;
    // What it follows from must not run again after it.
    await session.journal.written();
    await this.#admitted();
    const json = JSON.stringify(await compute());
    this.signal.throwIfAborted();
    // The first caller gets what a replay will get, and can't change what is stored.
    const copy = () => (json === undefined ? undefined : JSON.parse(json));
    session.append({ type: "run.value", run: run.id, key, value: copy() });
    await session.journal.written();
    return copy();
  }

  async ask(key: string, question: string, choices: string[]): Promise<string> {
    this.signal.throwIfAborted();
    const { id, attemptStart } = this.run;
    const answer = await this.session
      .service(Questions)
      .ask({ work: id, key: `${id}@${attemptStart}:${key}`, question, choices });
    if (answer.expired) throw new Error("The question was withdrawn.");
    return answer.text ?? "";
  }

  addNodes(nodes: NodePlan[]): void {
    const fresh = nodes.filter(({ id }) => !this.run.nodes.has(id));
    if (!fresh.length) return;
    this.signal.throwIfAborted();
    this.#checkRoom(fresh.length);
    this.session.append({ type: "run.nodes", run: this.run.id, nodes: fresh });
  }

  mark(node: string, status: "completed" | "skipped" | "failed", error?: string): void {
    if (this.signal.aborted || this.run.nodes.get(node)?.mark) return;
    this.session.append({ type: "run.node", run: this.run.id, node, status, error });
  }

  /** Part of it was undone, or it ended badly before this run was resumed. */
  #isUnfinished({ outdated, status, end = Infinity }: Run): boolean {
    if (outdated) return true;
    return status !== "completed" && end < this.run.attemptStart && !(this.run.redoing && status === "failed");
  }

  #existing(node: string): Work | undefined {
    this.signal.throwIfAborted();
    const known = this.run.nodes.get(node);
    if (known?.mark?.status === "failed") throw new Error(known.mark.error);
    if (!known) this.#checkRoom(1);
    return known?.work;
  }

  #checkRoom(more: number): void {
    const root = lineage(this.run).findLast((work) => work.is === "run") as Run;
    checkRunSize(this.session, root.size + more);
  }

  #originOf(node: string, { permissions, atMost, granted: grant }: NodeAccess = {}): Origin {
    const { id, facts } = this.run;
    if (grant) return { parent: id, node, depth: facts.depth, cap: grant, granted: true };
    const { cap, granted, tools } = accessUnder(this.session, facts, permissions);
    return { parent: id, node, depth: facts.depth, cap: atMost ? narrower(atMost, cap) : cap, granted, tools };
  }

  #startTask(node: string, request: WorkerRequest): Work {
    return startTask(this.session, {
      kind: "node",
      agent: agentFor(this.session, request.agent, { pool: request.options?.pool, handle: request.instance }),
      prompt: request.prompt,
      label: request.label,
      handle: request.instance,
      options: request.options,
      origin: this.#originOf(node, request),
    });
  }

  /** Functions, like tasks, don't start while this run or one above it is held. */
  async #admitted(): Promise<void> {
    for (;;) {
      this.signal.throwIfAborted();
      const held = lineage(this.run).find((work) => work.is === "run" && work.status !== "running");
      if (!held) return;
      await this.session.changed(held);
    }
  }
}
