import { existsSync, readdirSync } from "node:fs";
import type { SessionRow } from "../../../protocol/views.ts";
import type { Home } from "../../../records/home.ts";
import { Registry } from "../../../records/registry.ts";
import { lineage, type State } from "../state/state.ts";

export const SESSION_ID = /^[0-9a-z]{10}$/;

export function rowOf(id: string, state: State): SessionRow {
  const spoken = state.conversation.filter(({ task }) => task.facts.kind !== "wake");
  const first: string | undefined = (spoken[0]?.task ?? state.work.values().next().value)?.facts.label;
  return {
    id,
    title: state.title || first || "",
    preview: spoken.at(-1)?.task.facts.label ?? first ?? "",
    message_count: spoken.length + state.conversation.filter(({ status }) => status === "completed").length,
    started_at: state.createdAt / 1000,
    updated_at: state.updatedAt / 1000,
    running: isBusy(state),
    workdir: state.workdir,
    client: state.client,
  };
}

/** Whether any work is going on, or would be if a slot were free. */
export function isBusy(state: State): boolean {
  for (const work of state.open) {
    if (work.is === "run" ? work.status !== "running" : state.stuck.has(work)) continue;
    if (work.is === "task" && work.status !== "queued") return true;
    // A held run holds all that waits below it, its sub-runs too.
    if (lineage(work.parent).every((above) => above.is !== "run" || above.status === "running")) return true;
  }
  return false;
}

/**
 * Which sessions there are. `live.json` names those to open at the start, and stays small however many have
 * ended; `sessions.json` sums up the others. The journals can rebuild both.
 */
export class SessionIndex {
  readonly #home: Home;
  readonly #live: Registry<{ workdir: string }>;
  readonly #closed: Registry<SessionRow>;

  constructor(home: Home, report: (notice: string) => void) {
    this.#home = home;
    this.#live = new Registry(home.file("live.json"), report);
    this.#closed = new Registry(home.file("sessions.json"), report);
  }

  /** The sessions that may have unfinished work: all of them, if the index is gone. */
  liveIds(): string[] {
    const listed = Object.keys(this.#live.rows);
    if (existsSync(this.#home.file("live.json"))) return listed.filter((id) => this.exists(id));
    const all = this.allIds();
    if (all.length) this.#live.update(Object.fromEntries(all.map((id) => [id, { workdir: this.workdirOf(id) ?? "" }])));
    return all;
  }

  allIds(): string[] {
    return readdirSync(this.#home.sessions).filter(
      (id) => SESSION_ID.test(id) && (this.#closed.get(id) || this.exists(id)),
    );
  }

  exists(id: string): boolean {
    return SESSION_ID.test(id) && existsSync(this.#home.journal(id));
  }

  isLive(id: string): boolean {
    return this.#live.get(id) !== undefined;
  }

  summary(id: string): SessionRow | undefined {
    return this.isLive(id) ? undefined : this.#closed.get(id);
  }

  workdirOf(id: string): string | undefined {
    return this.#live.get(id)?.workdir || this.#closed.get(id)?.workdir;
  }

  markLive(id: string, workdir: string): void {
    if (!this.isLive(id)) this.#live.update({ [id]: { workdir } });
  }

  markClosed(rows: readonly SessionRow[]): void {
    if (!rows.length) return;
    this.#closed.update(Object.fromEntries(rows.map((row) => [row.id, row])));
    this.#live.update(Object.fromEntries(rows.map((row) => [row.id, undefined])));
  }

  remove(ids: readonly string[]): void {
    const gone = Object.fromEntries(ids.map((id) => [id, undefined]));
    this.#closed.update(gone);
    this.#live.update(gone);
  }
}
