import { setTimeout as sleep } from "node:timers/promises";
import type { Mode } from "../../../../protocol/enums.ts";
import { messageOf } from "../../../../protocol/errors.ts";
import type { AgentEnv, Backend, InstanceContext, Menus, Probe, Turn } from "../../../core/session/backend.ts";
import { conversationOf } from "../../../core/turn/instance-context.ts";
import type { RunningTurn } from "../../../core/turn/turn.ts";
import { type Inquiry, SUBJECTS } from "../transport/wire.ts";
import { affinityOf, remoteContext, type WorkerAffinity } from "./assignment.ts";
import { Cluster, type ClusterHost } from "./cluster.ts";
import { clusterStatus, noWorkers } from "./pools.ts";
import { RemoteTurn } from "./remote-turn.ts";

const QUICK_ANSWER_MS = 3000;

/** Runs turns on workers. Unlike other backends it writes to the journal itself, since its turns outlive the host. */
export class RemoteBackend implements Backend<"remote"> {
  readonly cancelGraceMs = 9000;
  readonly #cluster: Cluster;

  constructor(host: ClusterHost) {
    this.#cluster = new Cluster(host);
  }

  async run(given: Turn): Promise<string> {
    const turn = given as RunningTurn;
    const { turns } = this.#cluster;
    const remote = new RemoteTurn(this.#cluster, turn);
    turns.set(turn.record.id, remote);
    turn.defer(async () => {
      // A suspended turn stays known, or its worker would be told to stop.
      if (!turn.session.closed) turns.delete(turn.record.id);
    });
    void remote.start();
    return remote.outcome;
  }

  /** If the worker is slow to say, a steer is still safe to take: at worst it becomes the agent's next prompt. */
  async steerable(context: InstanceContext): Promise<boolean> {
    const remote = this.#cluster.turns.get((context as Partial<RunningTurn>).record?.id ?? "");
    if (remote && affinityOf(context)?.steerable === undefined)
      await Promise.race([remote.introduced, sleep(QUICK_ANSWER_MS, undefined, { ref: false })]);
    return affinityOf(context)?.steerable ?? true;
  }

  /** The worker keeps the mode that it was given, and its agent may be one that doesn't ask there. */
  exceedsMode(turn: Turn, before: Mode): boolean {
    return Boolean((turn as RunningTurn).record.placed) && (before === "full" || turn.agentMode !== undefined);
  }

  async probe({ agent, config }: AgentEnv<"remote">, start: boolean): Promise<Probe> {
    const cluster = this.#cluster;
    await cluster.introduced;
    const name = agent.basedOn ?? agent.name;
    const workers = cluster.problem ? [] : cluster.workers.inPool(agent.pool);
    const worker = workers.find(({ agents }) => agents.includes(name)) ?? workers[0];
    if (!worker) return { status: "attention", detail: noWorkers(cluster, agent.pool), steerable: false };
    const seconds = start ? config.limits.agentStartSeconds : 0;
    const probe = await this.#inquire<Probe>(worker.id, { about: "probe", agent: name, start }, seconds).catch(
      (error): Probe => ({ status: "attention", detail: messageOf(error), steerable: false }),
    );
    return { ...probe, detail: `On ${worker.name}: ${probe.detail}` };
  }

  async menus(context: InstanceContext<"remote">): Promise<Menus> {
    const affinity = affinityOf(context);
    const worker = affinity?.worker ?? this.#cluster.workers.inPool(context.agent.pool)[0]?.id;
    if (!worker) throw new Error(noWorkers(this.#cluster, context.agent.pool));
    const inquiry = { about: "menus", seat: remoteContext(context, affinity?.conversation ?? "menus") } as const;
    return this.#inquire(worker, inquiry, context.config.limits.agentStartSeconds);
  }

  /** The journal says whose checkout can go, since a merge may come long after the turn, or under another host. */
  async release(own: string): Promise<void> {
    const session = this.#cluster.sessions.find((each) => own.startsWith(conversationOf(each, "")));
    const instance = session?.state.instances.get(own.slice(conversationOf(session, "").length));
    const [tree, note] = [instance?.worktree, instance?.memory.at(-1)];
    if (!tree || tree.state === "open" || note === undefined || !instance?.turns.some(({ placed }) => placed)) return;
    const { worker, conversation } = (session?.read<"memory">(note).item ?? {}) as Partial<WorkerAffinity>;
    if (worker && conversation) this.#cluster.post(worker, { type: "tidy", conversation });
  }

  readonly status = () => this.#cluster.introduced.then(() => clusterStatus(this.#cluster));

  close(): Promise<void> {
    return this.#cluster.close();
  }

  async #inquire<Found>(worker: string, inquiry: Inquiry, seconds: number): Promise<Found> {
    const link = await this.#cluster.link();
    const reply = await link.request(SUBJECTS.inquiry(worker), inquiry, seconds * 1000 + QUICK_ANSWER_MS).catch(() => {
      throw new Error("The worker did not answer.");
    });
    const { found, error } = reply as { found: Found; error?: string };
    if (error !== undefined) throw new Error(error);
    return found;
  }
}
