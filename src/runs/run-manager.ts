import { once } from "node:events";
import type { Budget } from "../../protocol/common.ts";
import { hasEnded } from "../../protocol/enums.ts";
import { messageOf, RookeryError } from "../../protocol/errors.ts";
import { oneLine } from "../../protocol/format/text.ts";
import { cancelAll, Live } from "../core/session/cancel.ts";
import { Questions } from "../core/session/questions.ts";
import type { Session } from "../core/session/session.ts";
import { checkBudgets, checkRunBudgets } from "../core/state/budgets.ts";
import { HANDOFF, type NodeChanges, type Origin, type RunFacts } from "../core/state/entries.ts";
import type { Run, RunNode } from "../core/state/state.ts";
import type { Driver, RunPlan } from "./driver.ts";
import { planRedo } from "./redo.ts";
import { checkRunSize, JournaledContext } from "./run-context.ts";

export type RunSettings = Origin &
  Partial<Pick<RunFacts, "attempt" | "concurrency" | "confirm" | "sharesNames" | "replans">>;
type Drivers = Record<string, () => Driver | Promise<Driver>>;
type Ending = { status: "completed" | "failed" | "stopped"; result?: unknown; error?: string };

export const CONFIRM_CHOICES = ["Run it", "Not now"];
export const isYes = (answer: string) => /^(run it|run|y|yes)$/i.test(answer.trim());

function wrongStatus(run: Run, action: string): RookeryError {
  return new RookeryError("invalid_params", `Run ${run.id} is ${run.status}, so it can't be ${action}.`);
}

/** Starts, holds and resumes a session's runs. To stop one, cancel it like any other work. */
export class RunManager {
  readonly #session: Session;
  #drivers: Drivers = {};

  constructor(session: Session) {
    this.#session = session;
  }

  /** Runs the driver of each unfinished run again, against what the journal has. */
  attach(drivers: Drivers): void {
    this.#drivers = drivers;
    for (const work of [...this.#session.state.open]) if (work.is === "run") this.#launch(work);
  }

  start(plan: RunPlan, settings: RunSettings): Run {
    const session = this.#session;
    const nodes = plan.nodes ?? [];
    checkRunSize(session, nodes.length);
    const facts = {
      attempt: 1,
      source: plan.source,
      given: plan.given,
      budget: plan.budget,
      concurrency: plan.concurrency,
      ...settings,
      id: session.newId("r"),
      driver: plan.driver,
      label: oneLine(plan.label, 200),
    };
    const parent = session.state.work.get(settings.parent ?? settings.sponsor ?? "");
    // A graph runs each of its nodes. Other drivers may pass some by.
    checkRunBudgets(session.state, parent, facts.budget, plan.driver === "graph" ? nodes.length : 0);
    const run = session.append({ type: "run", facts, definition: plan.definition, nodes }) as Run;
    this.#launch(run);
    return run;
  }

  pause(run: Run): void {
    if (run.status === "paused") return;
    if (run.status !== "running" && run.status !== "interrupted") throw wrongStatus(run, "paused");
    this.#session.append({ type: "run.status", run: run.id, status: "paused" });
  }

  /** A completed run goes on only with new `caps`: a script can return after its workers were refused. */
  resume(run: Run, caps?: Budget): void {
    if (run.status === "running" && !caps) return;
    if (run.status === "queued" || (run.status === "completed" && !caps && !run.outdated))
      throw wrongStatus(run, "resumed");
    const again = hasEnded(run);
    // A run that spent its budget would only fail again.
    const budget = caps || again ? this.#raised(run, caps, 0) : undefined;
    if (again) this.#checkGrant(run);
    // One that the user refused asks again.
    const status = run.confirmed ? "running" : "queued";
    this.#session.append({ type: "run.status", run: run.id, status, again: again || undefined, budget });
    if (again) this.#launch(run);
  }

  /** Does one node again, and what depends on it. Gives the outermost run, which `caps` are for. */
  redo(node: RunNode, changes: NodeChanges, caps?: Budget): Run {
    const { root, undo } = planRedo(this.#session, node, changes);
    this.#checkGrant(root);
    // Nothing is undone unless there is room to do it again.
    const budget = this.#raised(root, caps, 1);
    this.#session.append({ type: "run.status", run: root.id, status: "running", again: true, budget, undo });
    this.#launch(root);
    return root;
  }

  /** Its budget with these caps in place of the old ones. Throws if that is spent too. */
  #raised(run: Run, caps: Budget | undefined, newTasks: number): Budget | undefined {
    const budget = caps ? { ...run.facts.budget, ...caps } : run.facts.budget;
    checkBudgets(this.#session.state, { ...run, facts: { ...run.facts, budget } }, newTasks);
    return budget;
  }

  /** The user starts the new attempt, so its outcome is theirs, whoever started the first. */
  restart(run: Run): Run {
    if (!hasEnded(run)) throw wrongStatus(run, "restarted");
    this.#checkGrant(run);
    const { definition, nodes } = this.#session.read<"run">(run.ref);
    const { driver, label, attempt, cap, granted, budget, concurrency, sharesNames, source, given } = run.facts;
    const confirm = run.confirmed ? undefined : run.facts.confirm;
    const settings = { cap, granted, sharesNames, confirm, attempt: attempt + 1, depth: 1, replyTo: HANDOFF };
    return this.start({ driver, label, definition, nodes, source, given, budget, concurrency }, settings);
  }

  /** In any wider mode, its workers ask instead. */
  #checkGrant({ facts }: Run): void {
    if (facts.granted !== false || this.#session.state.mode !== "read-only") return;
    throw new RookeryError(
      "forbidden",
      `"${facts.label}" ran in ${facts.cap} mode, and this session is now read-only. Widen the session's mode to run it again.`,
    );
  }

  #launch(run: Run): void {
    this.#execute(run).catch(this.#session.background);
  }

  async #execute(run: Run): Promise<void> {
    const session = this.#session;
    const { interrupters } = session.service(Live);
    const controller = new AbortController();
    const stopped = once(controller.signal, "abort").then(() => undefined);
    interrupters.set(run, () => controller.abort());
    let ending: Ending | undefined;
    try {
      if (!run.cancelling) ending = await Promise.race([stopped, this.#drive(run, controller.signal)]);
    } catch (error) {
      ending = { status: "failed", error: messageOf(error) };
    }
    if (run.cancelling || !ending) ending = { status: "stopped", error: run.cancelling?.reason };
    const { status, result, error } = ending;
    controller.abort();
    interrupters.delete(run);
    if (session.closed) return;
    session.service(Questions).expire((question) => question.work === run.id);
    await cancelAll(session, run.children ?? [], `Its run ${run.id} ended as ${status}.`);
    session.append({ type: "run.ended", run: run.id, status, result, error });
  }

  async #drive(run: Run, signal: AbortSignal): Promise<Ending> {
    const session = this.#session;
    const context = new JournaledContext(session, run, signal, this);
    if (run.status === "queued") {
      const answer = await context.ask("confirm", run.facts.confirm ?? "", CONFIRM_CHOICES);
      if (!isYes(answer)) {
        return { status: "stopped", error: `The user did not confirm it: ${oneLine(answer, 500)}` };
      }
      session.append({ type: "run.status", run: run.id, status: "running" });
    }
    const load = this.#drivers[run.facts.driver];
    if (!load) throw new Error(`This host has no "${run.facts.driver}" driver.`);
    const result = await (await load()).drive(context, session.read<"run">(run.ref).definition as never);
    return { status: "completed", result };
  }
}
