import { hasEnded } from "../../../protocol/enums.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { commonTools } from "../../config/tool-aliases.ts";
import { Permit } from "../../lib/semaphore.ts";
import { handoffBlock } from "../inbox/handoff.ts";
import { CARRY_ON, headline, inboxBlock, unread } from "../inbox/inbox.ts";
import type { Agent, Backend } from "../session/backend.ts";
import { cancelAll, Live } from "../session/cancel.ts";
import { firstHook, runHooks } from "../session/hooks.ts";
import { agentOf } from "../session/roster.ts";
import type { Session } from "../session/session.ts";
import { checkBudgets } from "../state/budgets.ts";
import { HANDOFF, HOST } from "../state/entries.ts";
import { needsBrief } from "../state/history.ts";
import { modeOf, narrower } from "../state/modes.ts";
import type { Task, TurnRecord } from "../state/state.ts";
import { checkConfinement } from "../turn/caller.ts";
import { recordTurnEnd } from "../turn/outcome.ts";
import { RunningTurn, RunningTurns, type TurnStart } from "../turn/turn.ts";
import { estimateUnreported } from "../turn/usage-estimate.ts";
import { progressNote, reasonToAsk } from "./continuing.ts";
import { Quotas } from "./quotas.ts";
import { Scheduler, type TurnSemaphores } from "./scheduler.ts";
import { afterRejection, timeToDecide, wantsReview } from "./verdicts.ts";

/** A task can add to its agent's prompt, and take away from its tools. */
function fittedTo({ facts }: Task, agent: Agent): Agent {
  const { options } = facts;
  if (!options?.systemPrompt && !options?.tools && !facts.tools) return agent;
  const systemPrompt = [agent.systemPrompt, options?.systemPrompt].filter(Boolean).join("\n\n") || undefined;
  if (agent.kind !== "builtin") return { ...agent, systemPrompt };
  return { ...agent, systemPrompt, tools: commonTools([options?.tools, agent.tools, facts.tools]) };
}

/**
 * Takes one task to its end. Each step is decided from the state alone, so a task that was just created
 * and one that was just loaded after a crash are run by the same code.
 */
export class TaskRunner {
  readonly #session: Session;
  readonly #task: Task;
  readonly #agent: Agent | undefined;
  #permit: Permit | undefined;
  #turn: RunningTurn | undefined;
  #reviewing: AbortController | undefined;

  /** `agent` stands in for the roster's, for a task that the host answers itself. */
  constructor(session: Session, task: Task, agent?: Agent) {
    this.#session = session;
    this.#task = task;
    this.#agent = agent;
  }

  async run(): Promise<void> {
    const { interrupters } = this.#session.service(Live);
    interrupters.set(this.#task, () => {
      this.#permit?.withdraw();
      this.#reviewing?.abort();
      this.#turn?.stop({ status: "cancelled", error: this.#task.cancelling?.reason ?? "The host is stopping." });
    });
    try {
      while (!hasEnded(this.#task)) {
        const waiting = this.#step();
        if (waiting) await waiting;
      }
    } catch (error) {
      this.#session.background(error);
      if (!this.#session.closed) await this.#end("failed", messageOf(error));
    } finally {
      interrupters.delete(this.#task);
    }
  }

  #step(): Promise<unknown> | undefined {
    const session = this.#session;
    const task = this.#task;
    const last = task.turns.at(-1);
    if (session.closed) throw session.closed;
    if (last?.status === "running") return this.#rejoin(last);
    if (task.cancelling) return this.#end(task.cancelling.abandon ? "failed" : "cancelled", task.cancelling.reason);
    if (session.state.stuck.has(task)) return this.#awaitDecision();
    if (task.status === "queued" || !last) return this.#takeTurn();
    if (last.status === "interrupted") return this.#afterCutOff();
    if (last.status !== "completed") return this.#end(last.status === "cancelled" ? "cancelled" : "failed", task.error);
    if (session.state.inboxes.has(task.id)) {
      session.append({ type: "task.status", task: task.id, status: "queued", prompt: CARRY_ON, adds: true });
      return undefined;
    }
    if (task.children?.size) return session.changed(task);
    if (!wantsReview(task)) return this.#end("completed");
    const verdict = task.verdicts?.at(-1);
    if (verdict?.turn !== task.turns.length) return this.#review();
    if (verdict.verdict !== "not_accomplished") return this.#end("completed");
    const next = afterRejection(session, task, verdict);
    if (!next) return this.#end("failed", verdict.missing);
    session.append(next);
    return undefined;
  }

  async #review(): Promise<void> {
    const session = this.#session;
    this.#reviewing = new AbortController();
    const verdict = await session.services.review(session, this.#task, this.#reviewing.signal);
    if (!this.#task.cancelling) session.append({ type: "verdict", task: this.#task.id, ...verdict });
  }

  #awaitDecision(): Promise<unknown> | undefined {
    const session = this.#session;
    const task = this.#task;
    const left = timeToDecide(session, task);
    if (left <= 0) return this.#end("failed", `Nobody decided within 10 minutes. ${task.error}`);
    const alarm = session.services.timers.alarm(() => session.signal(task));
    alarm.set(session.services.now() + left);
    return session.changed(task).finally(() => alarm.set(undefined));
  }

  #end(status: "completed" | "failed" | "cancelled", error?: string): Promise<unknown> | undefined {
    const session = this.#session;
    const task = this.#task;
    if (task.children?.size) {
      return cancelAll(session, task.children, `Its parent ${task.id} ended as ${status}.`).then(() =>
        this.#end(status, error),
      );
    }
    const record = () => void session.append({ type: "task.ended", task: task.id, status, error });
    return runHooks(session.services.hooks, (hooks) => hooks.beforeEnd?.(session, task))?.then(record) ?? record();
  }

  #afterCutOff(): undefined {
    const task = this.#task;
    const reason = reasonToAsk(task);
    if (reason) this.#interrupt(`${task.error ?? "It was cut off."} ${reason}`);
    else this.#session.append({ type: "task.status", task: task.id, status: "queued", rerun: true });
  }

  #interrupt(error: string): void {
    this.#session.append({ type: "task.status", task: this.#task.id, status: "interrupted", error });
  }

  async #takeTurn(): Promise<void> {
    const session = this.#session;
    const task = this.#task;
    let agent: Agent;
    try {
      agent = this.#agent ?? fittedTo(task, agentOf(session, task));
    } catch (error) {
      // It was there when the task was accepted. The user can put it back, so the task isn't lost.
      return this.#interrupt(messageOf(error));
    }
    const semaphores = session.service(Scheduler).semaphoresFor(task, agent);
    const permit = new Permit(task.parent?.id ?? session.id);
    this.#permit = permit;
    session.service(Scheduler).permits.set(task, permit);
    try {
      const queued = permit.enter(semaphores.queue);
      if (queued) await queued;
      const admitted = task.cancelling || session.closed ? undefined : permit.enter(semaphores.all);
      if (admitted) await admitted;
      let backend = session.services.backend(agent.kind);
      if (backend instanceof Promise) backend = await backend;
      if (task.cancelling || session.closed) return;
      if (session.service(Quotas).holdsBack(task, agent)) {
        permit.leave();
        return await session.service(Quotas).wait(task, agent);
      }
      let brief: string | undefined;
      try {
        if (!this.#agent) checkBudgets(session.state, task);
        checkConfinement(agent, modeOf(task.facts, session.state.mode));
        const preparing = runHooks(session.services.hooks, (hooks) => hooks.beforeTurn?.(session, task, agent));
        if (preparing) await preparing;
        const { head } = task.instance ?? task;
        if (needsBrief(head)) brief = await firstHook(session, (hooks) => hooks.brief?.(session, task, head));
      } catch (error) {
        permit.leave();
        await this.#end("failed", messageOf(error));
        return;
      }
      if (task.cancelling) return;
      const turn = this.#begin(agent, backend, permit, semaphores, brief);
      if (!turn.record.safe) await turn.beforeWrite();
      await (turn.record.safe ? session.journal.written() : session.journal.synced());
      await this.#see(turn);
    } finally {
      this.#letGo(permit);
    }
  }

  /** Takes up a turn that went on elsewhere while no host was running. Its backend has it before anything is awaited. */
  async #rejoin(record: TurnRecord): Promise<void> {
    const session = this.#session;
    const permit = new Permit(this.#task.parent?.id ?? session.id);
    try {
      const agent = fittedTo(this.#task, agentOf(session, this.#task));
      const { all, slots } = session.service(Scheduler).semaphoresFor(this.#task, agent);
      permit.seize(all);
      session.service(Scheduler).permits.set(this.#task, permit);
      const backend = session.services.backend(agent.kind) as Backend;
      await this.#see(this.#open({ record, agent, backend, preamble: undefined, permit, slots }));
    } catch (error) {
      recordTurnEnd(session, record, { status: "interrupted", error: messageOf(error) });
    } finally {
      this.#letGo(permit);
    }
  }

  async #see(turn: RunningTurn): Promise<void> {
    const session = this.#session;
    const outcome = await turn.run();
    turn.end();
    if (turn.cleanups.length) await Promise.allSettled(turn.cleanups.map((cleanup) => cleanup()));
    const finishing = runHooks(session.services.hooks, (hooks) => hooks.afterTurn?.(session, turn));
    if (finishing) await finishing;
    estimateUnreported(session, turn.record, turn.agent);
    recordTurnEnd(session, turn.record, outcome, turn.workedMs);
    if (outcome.quota) session.service(Quotas).spent(turn.record, turn.agent, outcome.error ?? "", outcome.quota);
    if (outcome.outage) session.service(Quotas).failOver(this.#task, turn.agent, outcome.error ?? "");
  }

  #open(start: TurnStart): RunningTurn {
    this.#turn = new RunningTurn(this.#session, start);
    this.#session.service(RunningTurns).byTask.set(this.#task, this.#turn);
    return this.#turn;
  }

  #letGo(permit: Permit): void {
    this.#turn?.end();
    this.#turn = undefined;
    this.#session.service(RunningTurns).byTask.delete(this.#task);
    this.#session.service(Scheduler).permits.delete(this.#task);
    permit.leave();
  }

  #begin(
    agent: Agent,
    backend: Backend,
    permit: Permit,
    semaphores: TurnSemaphores,
    brief: string | undefined,
  ): RunningTurn {
    const session = this.#session;
    const task = this.#task;
    const { preamble: news, carries } = this.#news(agent);
    const preamble = brief && news ? `${brief}\n\n${news}` : (brief ?? news);
    const mode = narrower(modeOf(task.facts, session.state.mode), agent.permissions);
    const safe = Boolean(agent.readOnly || agent.mediated || mode === "read-only");
    const id = task.turns.length ? `${task.id}.${task.turns.length + 1}` : task.id;
    const sandboxed = ("sandbox" in agent && Boolean(agent.sandbox) && mode !== "full") || undefined;
    session.append({ type: "turn", id, task: task.id, safe, sandboxed, preamble, carries });
    const record = task.turns.at(-1) as TurnRecord;
    return this.#open({ record, agent, backend, preamble, permit, slots: semaphores.slots });
  }

  /** What this turn carries: its inbox, the handoff block, and after a cut-off what it has done and started. */
  #news(agent: Agent): { preamble?: string; carries?: string[] } {
    const session = this.#session;
    const task = this.#task;
    const { kind, handle } = task.facts;
    if (!task.instance && !task.started && !task.turns.length) return {};
    const ownsLane = task.instance && (kind === "chat" || kind === "wake");
    const items = [...unread(session, task.id), ...(ownsLane ? unread(session, task.instance?.key ?? "") : [])];
    const handsOff = handle === HOST && kind === "chat";
    const handoff = handsOff ? unread(session, HANDOFF) : [];
    const going = task.turns.at(-1)?.status === "interrupted" ? [...(task.children ?? [])] : [];
    const blocks = [
      items.length ? inboxBlock(session, items) : "",
      handsOff ? handoffBlock(session, handoff) : "",
      needsBrief((task.instance ?? task).head) ? "" : progressNote(session, task, agent),
      going.length ? `You started these before the cut-off, and they go on:\n${going.map(headline).join("\n")}` : "",
    ];
    const carries = [...items, ...handoff].map((item) => item.id);
    return {
      preamble: blocks.filter(Boolean).join("\n\n") || undefined,
      carries: carries.length ? carries : undefined,
    };
  }
}
