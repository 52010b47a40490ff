import { mkdirSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { customAlphabet } from "nanoid";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { oneLine, plural } from "../../../protocol/format/text.ts";
import type { SessionRow } from "../../../protocol/views.ts";
import { syncDirectory } from "../../../records/home.ts";
import { accountsOf, type Environment } from "../../config/environment.ts";
import { RecordWriter } from "../session/record-writer.ts";
import type { Services, Setup } from "../session/services.ts";
import { Session } from "../session/session.ts";
import type { EntryBodies } from "../state/entries.ts";
import { WakeUpScheduler } from "../task/wake-ups.ts";
import { conversationOf } from "../turn/instance-context.ts";
import { checkStalls } from "../turn/stalls.ts";
import { recover } from "./recovery.ts";
import { isBusy, rowOf, SessionIndex } from "./session-index.ts";

const newSessionId = customAlphabet("0123456789abcdefghijklmnopqrstuvwxyz", 10);

const LONG_ABSENCE_MS = 15 * 60_000;
const IDLE_SESSION_MS = 15 * 60_000;
const SWEEP_MS = 1000;
const HEARTBEAT_MS = 30_000;

/** Keeps a session open while it has watchers. */
export class Watchers {
  count = 0;
  lastUsed = 0;
}

const hasUnfinished = (session: Session) =>
  session.state.open.size > 0 ||
  session.state.standing.size > 0 ||
  session.services.hooks.some((hooks) => hooks.hasUnfinished?.(session));

export function existingDirectory(path: string): string {
  try {
    if (statSync(path).isDirectory()) return realpathSync(path);
  } catch {
    // Reported below, like a path that is a file.
  }
  throw new RookeryError("invalid_params", `workdir: ${oneLine(path, 300)} is not a directory.`);
}

/** Opens, finds and closes a home's sessions. Only those in use, or with unfinished work, are in memory. */
export class Sessions {
  /** Damage found in the home since the start. */
  readonly notices = new Set<string>();
  readonly #services: Services;
  readonly #env: Environment;
  readonly #attach: (session: Session) => void;
  readonly #index: SessionIndex;
  readonly #open = new Map<string, Session>();
  /** Clients' environments are never stored, and outlive a session's stay in memory. */
  readonly #environments = new Map<string, Environment>();
  #sweeper: NodeJS.Timeout | undefined;
  #lastHeartbeat = 0;
  #stopping: RookeryError | undefined;

  /** `attach` lets the parts above the core pick up each session as it opens. */
  constructor(services: Services, env: Environment, attach: (session: Session) => void) {
    this.#services = services;
    this.#env = env;
    this.#attach = attach;
    this.#index = new SessionIndex(services.home, (notice) => this.report(notice));
  }

  get open(): Session[] {
    return [...this.#open.values()];
  }

  report(notice: string): void {
    if (!this.notices.has(notice)) this.#services.log.warn(notice);
    this.notices.add(notice);
  }

  /** Resumes the work that the last host left. */
  start(): void {
    const lastAlive = statSync(this.#services.home.file("heartbeat"), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    for (const id of this.#index.liveIds()) {
      try {
        this.#load(id, lastAlive);
      } catch (error) {
        this.report(`Session ${id} was not opened: ${messageOf(error)}`);
      }
    }
    this.#sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();
  }

  create(settings: EntryBodies["session"] & { workdir: string }, env?: Environment): Session {
    if (this.#stopping) throw this.#stopping;
    const workdir = existingDirectory(settings.workdir);
    const setup = this.#services.setup(workdir, env ?? this.#env);
    const id = newSessionId();
    const { home } = this.#services;
    mkdirSync(home.session(id), { mode: 0o700 });
    syncDirectory(home.sessions);
    const session = new Session(id, this.#services, env ?? this.#env);
    session.append({ type: "session", ...settings, workdir });
    this.#adopt(session, false);
    if (env) this.setEnvironment(session, env, setup);
    else session.reloadSetup(setup);
    return session;
  }

  find(id: string): Session | undefined {
    if (this.#stopping) throw this.#stopping;
    const session = this.#open.get(id) ?? (this.#index.exists(id) ? this.#load(id, this.#services.now()) : undefined);
    if (session) session.service(Watchers).lastUsed = this.#services.now();
    return session;
  }

  get(id: string): Session {
    const session = this.find(id);
    if (session) return session;
    throw new RookeryError("session_not_found", `There is no session "${oneLine(id)}". session.list names them all.`);
  }

  setEnvironment(session: Session, env: Environment, justRead?: Setup): void {
    this.#environments.set(session.id, env);
    session.env = env;
    const accounts = accountsOf(env, session.reloadSetup(justRead).config, session.id);
    if (JSON.stringify(accounts) !== JSON.stringify(session.state.accounts))
      session.append({ type: "session", accounts });
    session.service(WakeUpScheduler).release();
  }

  list(): SessionRow[] {
    return this.#index.allIds().flatMap((id) => {
      try {
        const summary = this.#open.has(id) ? undefined : this.#index.summary(id);
        return [summary ?? rowOf(id, (this.#open.get(id) ?? this.get(id)).state)];
      } catch (error) {
        this.report(`Session ${id} was not opened: ${messageOf(error)}`);
        return [];
      }
    });
  }

  async close(session: Session): Promise<void> {
    if (isBusy(session.state)) {
      throw new RookeryError("turn_in_progress", "The session has running work. Wait for it, or cancel it first.");
    }
    if (session.state.standing.size) {
      const ids = [...session.state.standing].join(", ");
      throw new RookeryError("turn_in_progress", `The session has campaigns or schedules (${ids}). End them first.`);
    }
    await this.#closeAll([session], new RookeryError("session_not_found", "The session was closed."));
  }

  async delete(session: Session): Promise<void> {
    const closing = this.close(session);
    if (session.closed) {
      rmSync(this.#services.home.session(session.id), { recursive: true, force: true });
      this.#index.remove([session.id]);
      this.#deleted([session.id]);
    }
    await closing;
  }

  /** Moves to the trash, each wholly, those of these sessions that are closed and unchanged. Returns their ids. */
  discard(rows: readonly SessionRow[]): Set<string> {
    if (this.#stopping) throw this.#stopping;
    const { home } = this.#services;
    const ids = rows.flatMap(({ id, updated_at }) => (this.#index.summary(id)?.updated_at === updated_at ? id : []));
    mkdirSync(home.trash, { recursive: true, mode: 0o700 });
    // The index can be rebuilt from the journals, so a crash between the two steps leaves each session whole or gone.
    this.#index.remove(ids);
    for (const id of ids) {
      if (this.#index.exists(id)) renameSync(home.session(id), join(home.trash, id));
    }
    this.#deleted(ids);
    return new Set(ids);
  }

  #deleted(ids: readonly string[]): void {
    for (const id of ids) this.#environments.delete(id);
    for (const hooks of this.#services.hooks) hooks.afterDelete?.(this.#services, ids);
  }

  /** Suspends all work. Nothing is cancelled: the next host picks it up. */
  async stop(): Promise<void> {
    this.#stopping = new RookeryError("disconnected", "The host is stopping. Its work resumes when it starts again.");
    clearInterval(this.#sweeper);
    this.#heartbeat();
    await this.#closeAll(this.open, this.#stopping, false);
  }

  #load(id: string, lastAlive: number): Session {
    const session = new Session(id, this.#services, this.#environments.get(id) ?? this.#env);
    const { journal, state } = session;
    if (journal.damagedLines)
      this.report(`${journal.path} has ${plural(journal.damagedLines, "damaged line")}. The rest was loaded.`);
    state.workdir ||= this.#index.workdirOf(id) ?? "";
    if (!state.workdir) {
      const error = new RookeryError("storage_error", `${journal.path} does not say what its working directory is.`);
      session.close(error);
      throw error;
    }
    // Records trail the journal, so after a crash any of them may be missing or behind.
    if (this.#index.isLive(id)) for (const work of state.work.values()) session.service(RecordWriter).touch(work);
    this.#adopt(session, this.#services.now() - Math.max(lastAlive, state.updatedAt) > LONG_ABSENCE_MS);
    return session;
  }

  #adopt(session: Session, afterLongAbsence: boolean): void {
    try {
      this.#index.markLive(session.id, session.state.workdir);
    } catch (cause) {
      const error = new RookeryError(
        "storage_error",
        `Could not store the session index (${messageOf(cause)}). Free some space.`,
      );
      session.close(error);
      throw error;
    }
    this.#open.set(session.id, session);
    session.onClose(() => this.#open.delete(session.id));
    session.service(Watchers).lastUsed = this.#services.now();
    session.service(RecordWriter);
    session.service(WakeUpScheduler);
    recover(session, afterLongAbsence);
    this.#attach(session);
  }

  async #closeAll(sessions: readonly Session[], reason: RookeryError, releaseAgents = true): Promise<void> {
    const finished: SessionRow[] = [];
    for (const session of sessions) {
      try {
        const quiet = !hasUnfinished(session) && session.service(WakeUpScheduler).idle;
        session.service(RecordWriter).flush();
        session.close(reason);
        if (quiet) finished.push(rowOf(session.id, session.state));
      } catch (error) {
        // It stays marked as live, so the next start finishes its records.
        session.background(error);
        session.close(reason);
      }
    }
    this.#index.markClosed(finished);
    const conversations = sessions.flatMap((session) =>
      [...session.state.instances.keys()].map((key) => conversationOf(session, key)),
    );
    if (releaseAgents) await Promise.all(conversations.map((conversation) => this.#services.release(conversation)));
  }

  #heartbeat(): void {
    this.#lastHeartbeat = this.#services.now();
    try {
      writeFileSync(this.#services.home.file("heartbeat"), "");
    } catch (error) {
      this.#services.log.warn({ err: error }, "could not note that the host is alive");
    }
  }

  #sweep(): void {
    const now = this.#services.now();
    if (now - this.#lastHeartbeat > HEARTBEAT_MS) this.#heartbeat();
    for (const session of this.#open.values()) checkStalls(session);
    const idle = this.open.filter((session) => {
      const { count, lastUsed } = session.service(Watchers);
      return !count && !hasUnfinished(session) && now - Math.max(lastUsed, session.state.updatedAt) > IDLE_SESSION_MS;
    });
    this.#closeAll(idle, new RookeryError("session_not_found", "The session was closed.")).catch((error) =>
      this.#services.log.warn({ err: error }, "could not close idle sessions"),
    );
  }
}
