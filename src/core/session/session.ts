import { join } from "node:path";
import { hasEnded } from "../../../protocol/enums.ts";
import type { RookeryError } from "../../../protocol/errors.ts";
import { Journal, type Ref } from "../../../records/journal.ts";
import type { Environment } from "../../config/environment.ts";
import { Secrets } from "../../config/secrets.ts";
import { type Body, type Entry, type EntryOf, type EntryType, SEQ_STEP } from "../state/entries.ts";
import { fold } from "../state/fold.ts";
import { State, type Task, type Work } from "../state/state.ts";
import { TextBuffer } from "../state/text-buffer.ts";
import type { Services, Setup } from "./services.ts";

const TEXT_FLUSH_MS = 1000;
const TEXT_FLUSH_CHARS = 256 * 1024;
/** Clients may have seen deltas that a crash took. Numbering goes on well past any of those. */
const SEQ_GAP_AFTER_CRASH = SEQ_STEP * TEXT_FLUSH_CHARS * 2;

export type Observer = (entry: Entry, changed: Work | undefined) => void;

type Signal = PromiseWithResolvers<void>;

/** One open journal and the state that it folds into. Every change goes through `append`. */
export class Session {
  readonly id: string;
  readonly services: Services;
  readonly state = new State();
  readonly journal: Journal<Entry>;
  readonly text = new TextBuffer();
  readonly secrets = new Secrets(() => this.state.workdir);
  readonly observers: Observer[] = [];
  readonly recordsDir: string;
  /** Set once it takes no more entries: its work is then suspended, to be resumed by whoever opens it next. */
  closed: RookeryError | undefined;
  env: Environment;
  #seq = 0;
  #setup: Setup | undefined;
  #textTimer: NodeJS.Timeout | undefined;
  #activity: Signal | undefined;
  readonly #changes = new Map<Work, Signal>();
  readonly #onClose = new Set<() => void>();
  readonly #parts = new Map<unknown, unknown>();

  constructor(id: string, services: Services, env: Environment) {
    this.id = id;
    this.services = services;
    this.env = env;
    this.recordsDir = services.home.records(id);
    this.journal = new Journal(
      services.home.journal(id),
      (error) => this.close(error),
      () => this.state.open.size > 0,
    );
    try {
      this.journal.load((entry, ref) => {
        this.#seq = Math.max(this.#seq, entry.seq);
        fold(this.state, entry, ref);
      });
    } catch (error) {
      this.journal.abandon(error as RookeryError);
      throw error;
    }
    if (this.state.open.size) this.#seq += SEQ_GAP_AFTER_CRASH;
  }

  /** The session's one instance of a class that keeps something in memory for it, made on first use. */
  service<Part>(Kind: new (session: Session) => Part): Part {
    return (this.#parts.get(Kind) ?? this.#parts.set(Kind, new Kind(this)).get(Kind)) as Part;
  }

  get setup(): Setup {
    return this.#setup ?? this.reloadSetup();
  }

  /** Reads the config files again. If they are wrong it throws, and running work keeps the last good ones. */
  reloadSetup(setup = this.services.setup(this.state.workdir, this.env)): Setup {
    const { secrets } = this;
    secrets.add(setup.secrets);
    this.#setup = {
      ...setup,
      get secrets() {
        return secrets.values;
      },
    };
    return this.#setup;
  }

  /** An id that no entry of this session has had or will have. */
  newId(prefix: string): string {
    return `${this.id}-${prefix}${(this.#nextSeq() / SEQ_STEP).toString(36)}`;
  }

  recordDir(id: string): string {
    return join(this.recordsDir, id);
  }

  append(body: Body): Work | undefined {
    if (this.closed) throw this.closed;
    if (this.text.size) this.#flushText();
    return this.#store(body);
  }

  stream(turn: string, thinking: boolean, text: string): void {
    if (this.closed || !text) return;
    this.text.add(turn, thinking, text, this.#nextSeq);
    if (this.text.size > TEXT_FLUSH_CHARS) this.#flushText();
    else this.#textTimer ??= setTimeout(() => this.#flushText(), TEXT_FLUSH_MS).unref();
    this.#stir();
  }

  /** Brings streamed text into the state, and returns the seq that a snapshot taken now stands at. */
  checkpoint(): number {
    this.#flushText();
    return this.#seq;
  }

  read<Type extends EntryType>(ref: Ref): EntryOf<Type> {
    return this.journal.read(ref) as EntryOf<Type>;
  }

  promptAt(ref: Ref): string {
    return this.read<"task" | "task.status">(ref).prompt ?? "";
  }

  /** A task's last good reply. Whether it may be used is for its status to say. */
  outputOf(task: Task): string {
    const reply = (ref: Ref | undefined) => (ref === undefined ? "" : (this.read<"turn.ended">(ref).output ?? ""));
    return task.earlier ? [...task.earlier, task.output].map(reply).filter(Boolean).join("\n\n") : reply(task.output);
  }

  /** Resolves when this work, or any below it, changes its standing; throws once the session has closed. */
  async changed(work: Work): Promise<void> {
    if (!this.closed) {
      const signal = this.#changes.getOrInsertComputed(work, () => Promise.withResolvers());
      await signal.promise;
    }
    if (this.closed) throw this.closed;
  }

  /** Wakes those who wait in `changed`. */
  signal(work: Work): void {
    for (let each: Work | undefined = work; each; each = each.parent) {
      const signal = this.#changes.get(each);
      if (!signal) continue;
      signal.resolve();
      this.#changes.delete(each);
    }
  }

  async ended(work: Work): Promise<void> {
    while (!hasEnded(work)) await this.changed(work);
  }

  /** Resolves at the next entry or streamed text, or when the session closes. */
  activity(): Promise<void> {
    this.#activity ??= Promise.withResolvers();
    return this.#activity.promise;
  }

  onClose(listener: () => void): void {
    this.#onClose.add(listener);
  }

  close(reason: RookeryError): void {
    if (this.closed) return;
    try {
      if (reason.kind !== "storage_error") this.#flushText();
      this.closed = reason;
      this.journal.close(reason);
    } finally {
      clearTimeout(this.#textTimer);
      for (const listener of this.#onClose) listener();
      for (const signal of this.#changes.values()) signal.resolve();
      this.#stir();
    }
  }

  /** For work that runs by itself: a closed session only means that it is suspended. */
  readonly background = (error: unknown): void => {
    if (!this.closed) this.services.log.error({ err: error, session: this.id }, "background work failed");
  };

  readonly #nextSeq = (): number => {
    this.#seq += SEQ_STEP;
    return this.#seq;
  };

  #store(body: Body): Work | undefined {
    const entry = body as Entry;
    entry.seq = this.#nextSeq();
    entry.at = this.services.now();
    const changed = fold(this.state, entry, this.journal.append(entry));
    if (changed) this.signal(changed);
    for (const observer of this.observers) observer(entry, changed);
    this.#stir();
    return changed;
  }

  #flushText(): void {
    clearTimeout(this.#textTimer);
    this.#textTimer = undefined;
    if (this.text.size && !this.closed) for (const body of this.text.drain()) this.#store(body);
  }

  #stir(): void {
    this.#activity?.resolve();
    this.#activity = undefined;
  }
}
