import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../protocol/errors.ts";
import { CARRY_ON, unread } from "../inbox/inbox.ts";
import { changedAccounts } from "../session/accounts.ts";
import { agentFor } from "../session/roster.ts";
import type { Session } from "../session/session.ts";
import { HOST } from "../state/entries.ts";
import { narrower } from "../state/modes.ts";
import { lineage, starterOf } from "../state/state.ts";
import { startTask } from "./start-task.ts";

/** Outcomes that arrive within this time share one wake-up. */
const MERGE_MS = 25;

/** Starts a turn on an idle instance that has unread outcomes. */
export class WakeUpScheduler {
  /** Instances that wait for the session's own keys. */
  readonly held = new Set<string>();
  readonly #session: Session;
  readonly #due = new Map<string, Promise<void>>();

  constructor(session: Session) {
    this.#session = session;
    session.observers.push((entry, work) => {
      if (entry.type === "feature" && entry.message) this.consider(entry.message.to);
      if (work?.status === "exception") this.consider(starterOf(work) ?? "");
      if (work?.endedAt === undefined) return;
      if (work.facts.replyTo) this.consider(work.facts.replyTo);
      if (work.is === "task" && work.instance) this.consider(work.instance.key);
    });
  }

  get idle(): boolean {
    return this.#due.size === 0;
  }

  /** Resolves once those that are due now have been started or passed over. */
  async started(): Promise<void> {
    await Promise.all(this.#due.values());
  }

  /** A client has given the session an environment. */
  release(): void {
    for (const address of this.held) this.consider(address);
    this.held.clear();
  }

  consider(address: string): void {
    const { state } = this.#session;
    if (this.#due.has(address) || !state.inboxes.has(address) || !state.instances.has(address)) return;
    const wake = () => {
      this.#due.delete(address);
      this.#wake(address);
    };
    this.#due.set(address, sleep(MERGE_MS).then(wake));
  }

  #wake(address: string): void {
    const session = this.#session;
    const { state } = session;
    const instance = state.instances.get(address);
    if (!instance || session.closed || instance.open.some((task) => !state.stuck.has(task))) return;
    // A repeat waits for the next turn: waking for it again could fail the same way without end.
    if (unread(session, address).every((item) => item.repeat)) return;
    try {
      const { wakeUps } = session.setup.config.limits;
      if (address === HOST && state.wakeUpsInARow >= wakeUps)
        throw new Error(`limits.wakeUps is ${wakeUps}, and that many came in a row.`);
      const agent = agentFor(session, instance.agent, instance);
      const changed = changedAccounts(session, [agent.name]).join(", ");
      if (changed) {
        if (this.held.has(address)) return;
        this.held.add(address);
        throw new Error(
          `This host's ${changed} is not what the session had. Send it from a shell that has the right one.`,
        );
      }
      // A wake-up gets no wider permissions than the turns that caused it.
      const sponsors = unread(session, address).flatMap(
        ({ about }) => ("is" in about && (about.is === "message" ? about : lineage(about).at(-1))?.sponsor) || [],
      );
      const caps = [instance, ...sponsors.map(({ facts }) => facts)].flatMap(({ cap }) => cap ?? []);
      const cap = caps.length ? caps.reduce(narrower) : undefined;
      const sponsor = sponsors.find(({ facts }) => facts.budget) ?? sponsors.find(({ facts }) => facts.cap === cap);
      const origin = { depth: 0, cap, sponsor: sponsor?.id };
      startTask(session, { kind: "wake", agent, handle: instance.handle, prompt: CARRY_ON, label: "Inbox", origin });
    } catch (error) {
      if (!session.closed)
        session.append({
          type: "notice",
          text: `Results wait for your next turn. ${messageOf(error)}`,
          needsUser: true,
        });
    }
  }
}
