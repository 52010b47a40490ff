import { nanoid } from "nanoid";
import { messageOf } from "../../../../protocol/errors.ts";
import { CutOff } from "../../../core/session/backend.ts";
import type { Placement } from "../../../core/state/entries.ts";
import type { RunningTurn } from "../../../core/turn/turn.ts";
import type { Git } from "../../../lib/git.ts";
import { withRepoLock } from "../../workspaces/git.ts";
import { gitIn } from "../../workspaces/worktrees.ts";
import { bundleName, fetchBundle, hasCommit, ship } from "../transport/bundles.ts";
import type { Answer, Ask, Assignment, Ending, Order, Report, WorkerEvent } from "../transport/wire.ts";
import { affinityOf, assignmentOf, attachmentsOf } from "./assignment.ts";
import type { Cluster } from "./cluster.ts";
import { LOST_AFTER } from "./workers.ts";

/**
 * The host's side of a turn that runs on a worker. One lease at a time is good, and the journal says which and how
 * much of it has been heard: that is what fences off a late result, and what a restarted host goes on from.
 */
export class RemoteTurn {
  readonly turn: RunningTurn;
  /** Seconds since the worker last showed that it has the turn. */
  silence = 0;
  /** The pool whose queue it is in, until a worker claims it. */
  offeredIn: string | undefined;
  readonly outcome: Promise<string>;
  /** Resolves once the worker has said whether its agent can be steered. */
  readonly introduced: Promise<void>;
  readonly #cluster: Cluster;
  readonly #asked = new Set<number>();
  #resolve = (_output: string) => {};
  #reject = (_error: unknown) => {};
  #introduce = () => {};
  #state: "open" | "ending" | "over" = "open";

  constructor(cluster: Cluster, turn: RunningTurn) {
    this.#cluster = cluster;
    this.turn = turn;
    this.introduced = new Promise((resolve) => {
      this.#introduce = resolve;
    });
    this.outcome = new Promise<string>((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = (error) => {
        this.#state = "over";
        reject(error);
      };
    });
  }

  get placed(): Placement | undefined {
    return this.turn.record.placed;
  }

  async start(): Promise<void> {
    const { turn, placed } = this;
    turn.signal.addEventListener("abort", () => this.#cancel());
    turn.onSteer((steer) => this.#tell((lease) => ({ type: "steer", lease, steer })));
    try {
      if (!placed) return await this.#place();
      this.#passSteers();
      this.#tell((lease) => ({ type: "askAgain", lease }));
      if (turn.signal.aborted) this.#cancel();
    } catch (error) {
      this.#reject(error);
    }
  }

  /** A worker has taken the offer. Until one is heard from, a later claim means that the earlier one came to nothing. */
  async claim(worker: string, name: string): Promise<Assignment | undefined> {
    if (this.#state !== "open" || this.turn.stopped || this.placed?.seen || affinityOf(this.turn)) return undefined;
    this.offeredIn = undefined;
    return this.#assign(worker, name);
  }

  hear({ lease, from, happenings: events }: Report): void {
    const { placed, turn } = this;
    if (lease !== placed?.lease || this.#state !== "open" || turn.session.closed) return;
    if (from > placed.seen) {
      this.#giveUp(`Some of what the worker ${placed.name} reported was lost in NATS.`);
      return;
    }
    this.silence = 0;
    let { seen } = placed;
    let ending: Ending | undefined;
    for (const workerEvent of events.slice(seen - from)) {
      // The ending never counts as seen: a host that dies before it is journaled must hear it again.
      if (workerEvent.type === "ended") ending = workerEvent;
      else {
        this.#apply(workerEvent, placed);
        seen++;
      }
    }
    if (seen > placed.seen) this.#note({ ...placed, seen });
    if (ending) this.#end(ending, placed).catch(this.#reject);
  }

  tick(): void {
    if (!this.placed || this.#state !== "open" || this.turn.session.closed) return;
    if (++this.silence >= LOST_AFTER) this.#giveUp(`The worker ${this.placed.name} was lost.`);
  }

  async #place(): Promise<void> {
    const { turn } = this;
    const { workers } = this.#cluster;
    const affinity = affinityOf(turn);
    if (affinity) {
      if ((await workers.find(affinity.worker, turn.signal))?.state === "ready") {
        return this.#sendTo(affinity.worker, await this.#assign(affinity.worker, affinity.name));
      }
      turn.remember(null, { replace: true });
      // A first turn that runs again loses nothing by starting afresh.
      if (affinity.task !== turn.taskId || turn.task.output !== undefined) {
        throw new Error(
          `This instance's context is gone with its worker, ${affinity.name}, so nothing was sent. Send it again to start afresh.`,
        );
      }
    }
    const pool = turn.agent.pool as string;
    const staffed = () => workers.slotsIn(pool);
    if (!staffed()) await turn.whileWaiting(() => workers.until(staffed, turn.signal));
    turn.signal.throwIfAborted();
    this.#cluster.offer(this);
  }

  async #assign(worker: string, name: string): Promise<Assignment | undefined> {
    const lease = nanoid(12);
    this.silence = 0;
    this.#asked.clear();
    this.#note({ worker, name, lease, seen: 0 });
    try {
      const [attachments] = await Promise.all([attachmentsOf(this.turn), this.turn.session.journal.written()]);
      this.turn.signal.throwIfAborted();
      return { ...assignmentOf(this.turn, this.#cluster.id, lease), ...attachments };
    } catch (error) {
      this.#reject(error);
      return undefined;
    }
  }

  #sendTo(worker: string, assignment: Assignment | undefined): void {
    if (assignment) this.#cluster.post(worker, { type: "start", assignment });
  }

  #apply(workerEvent: Exclude<WorkerEvent, Ending>, { worker, name, lease }: Placement): void {
    const { turn } = this;
    if (workerEvent.type === "began") {
      if (!affinityOf(turn)) turn.remember({ worker, name, conversation: lease, task: turn.taskId }, { replace: true });
      // A steer that arrived before its assignment had no job to go to.
      this.#passSteers();
    } else if (workerEvent.type === "steerable") {
      const [affinity, { steerable }] = [affinityOf(turn), workerEvent];
      if (affinity?.steerable !== steerable) turn.remember({ ...affinity, steerable }, { replace: true });
      this.#introduce();
    } else if (workerEvent.type === "tool") turn.toolStarted(workerEvent.call, workerEvent.name, workerEvent.input);
    else if (workerEvent.type === "tool.ended") turn.toolEnded(workerEvent.call, workerEvent);
    else if (workerEvent.type === "usage") this.#account(workerEvent.spent);
    else if (workerEvent.type === "model.call") turn.modelCalled(workerEvent.call);
    else if (workerEvent.type === "ask") this.#answer(workerEvent.id, workerEvent.ask, worker, lease);
    else if (workerEvent.type === "receipt") {
      const steer = turn.steers.find(({ id }) => id === workerEvent.steer);
      if (steer) turn.receipt(steer, workerEvent.receipt);
    } else if (workerEvent.type === "notice" && workerEvent.retry) {
      turn.retrying(workerEvent.retry.reason, turn.session.services.now() + workerEvent.retry.ms);
    } else turn[workerEvent.type](workerEvent.text);
  }

  #passSteers(): void {
    for (const steer of this.turn.steers) this.#tell((lease) => ({ type: "steer", lease, steer }));
  }

  #account(spent: Parameters<RunningTurn["spent"]>[0]): void {
    this.turn.spent(spent);
    try {
      this.turn.checkBudget();
    } catch (error) {
      this.#tell((lease) => ({ type: "overBudget", lease, reason: messageOf(error) }));
    }
  }

  #answer(id: number, ask: Ask, worker: string, lease: string): void {
    if (this.#asked.has(id)) return;
    this.#asked.add(id);
    void this.#decide(ask)
      .catch((error) => ({ allowed: false, reason: messageOf(error) }))
      .then((answer) => {
        // A host that is stopping has denied nothing: the next one asks again.
        if (!this.turn.session.closed) this.#cluster.post(worker, { type: "answer", lease, ask: id, answer });
      });
  }

  async #decide(ask: Ask): Promise<Answer> {
    const { turn } = this;
    if (ask.for === "action") {
      const description = `${ask.action.description} (on the worker ${this.placed?.name})`;
      return turn.authorize({ ...ask.action, description }, ask.ceiling);
    }
    if (ask.for === "commit")
      return { allowed: true, shipment: await ship(await this.#cluster.link(), this.#git(), ask.has) };
    turn.session.append({ type: "effect", turn: turn.record.id });
    await turn.session.journal.synced();
    return { allowed: !turn.stopped };
  }

  async #end(
    { output = "", error, cutOff, commit, unsent }: Ending,
    { worker, name, lease }: Placement,
  ): Promise<void> {
    const { turn } = this;
    this.#state = "ending";
    if (commit) await this.#takeChanges(commit, lease);
    if (unsent) {
      const text = `These files are not committed, and stay on the worker ${name}: ${unsent}`;
      turn.session.append({ type: "notice", turn: turn.record.id, text });
    }
    if (error !== undefined) throw cutOff ? new CutOff(error) : new Error(error);
    if (turn.finish()) return this.#resolve(output);
    // A steer crossed the reply on its way. It was promised to this turn, so the turn goes on.
    this.#state = "open";
    const assignment = await this.#assign(worker, name);
    const rest = { prompt: "", preamble: undefined, media: [], earlier: output };
    this.#sendTo(worker, assignment && { ...assignment, ...rest });
  }

  async #takeChanges(commit: string, lease: string): Promise<void> {
    const link = await this.#cluster.link();
    const git = this.#git();
    if (!(await hasCommit(git, commit))) await fetchBundle(link, bundleName(commit, lease), git);
    // The worktree follows the worker's checkout, also where its agent rewrote history.
    await withRepoLock(this.turn.task.worktree?.path ?? "", () => git.run("reset", "--quiet", "--keep", commit));
    link.discard(bundleName(commit, lease));
  }

  /** Nothing but an isolated task's own worktree is sent to a worker, or changed by one. */
  #git(): Git {
    const { session, task } = this.turn;
    if (!task.worktree) throw new Error("The task has no worktree.");
    return gitIn(session, task.worktree.path);
  }

  #cancel(): void {
    if (this.turn.session.closed) return;
    if (this.placed) this.#tell((lease) => ({ type: "stop", lease }));
    else this.#reject(this.turn.signal.reason);
  }

  #giveUp(reason: string): void {
    this.#tell((lease) => ({ type: "stop", lease }));
    this.#reject(new CutOff(reason));
  }

  #note(placed: Placement): void {
    this.turn.session.append({ type: "turn.placed", turn: this.turn.record.id, placed });
  }

  #tell(order: (lease: string) => Order): void {
    if (this.placed) this.#cluster.post(this.placed.worker, order(this.placed.lease));
  }
}
