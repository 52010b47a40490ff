// Journals a script's phases, log lines and counts, each once however often the script is replayed.

import { oneLine, plural } from "../../../../protocol/format/text.ts";
import type { RunNote } from "../../../../protocol/progress.ts";
import { emptyPhase, notesOf, phasesOf, summaryOf } from "../../../core/session/run-summary.ts";
import type { RunContext } from "../../driver.ts";

const COUNT_EVERY_MS = 500;
const MAX_DROPS_SHOWN = 10;

export class Reporter {
  readonly #context: RunContext;
  /** How many of each note the journal has that this replay has yet to reach. */
  readonly #unreached = new Map<string, number>();
  readonly #drops: string[] = [];
  #lastCounts = "";

  constructor(context: RunContext) {
    this.#context = context;
    for (const note of notesOf(context.session, context.run)) {
      const key = JSON.stringify(note);
      this.#unreached.set(key, (this.#unreached.get(key) ?? 0) + 1);
    }
    const timer = setInterval(() => this.count(), COUNT_EVERY_MS).unref();
    context.signal.addEventListener("abort", () => clearInterval(timer));
  }

  /** Phases that are announced show before they are reached. */
  announce(titles: string[] = []): void {
    if (!titles.length || this.#context.run.phases.size) return;
    this.#write({ kind: "agents", phases: titles.map(emptyPhase) });
  }

  phase(title: string): void {
    this.#once({ kind: "phase", title });
  }

  log(text: string, warning: boolean): void {
    this.#once({ kind: "log", text, warning: warning || undefined });
  }

  dropped(error: string): void {
    if (this.#drops.push(error) <= MAX_DROPS_SHOWN) this.log(`An item became null: ${oneLine(error, 500)}`, true);
  }

  count(): void {
    const phases = phasesOf(this.#context.run);
    const counts = JSON.stringify(phases);
    if (phases.length && counts !== this.#lastCounts) this.#write({ kind: "agents", phases });
    this.#lastCounts = counts;
  }

  /** Says what the returned value doesn't show. */
  conclude(unawaited: number): void {
    const { run } = this.#context;
    const { failed, cancelled, total } = summaryOf(run);
    const inner = [...run.nodes.values()].flatMap(({ work }) => (work?.is === "run" && work.caveat ? [work] : []));
    const [first] = this.#drops;
    const text = [
      failed + cancelled ? `${failed + cancelled} of ${plural(total, "worker")} failed.` : "",
      first ? `${plural(this.#drops.length, "item")} threw and became null. The first: ${oneLine(first, 500)}` : "",
      unawaited ? `The script returned without waiting for ${plural(unawaited, "call")}.` : "",
      ...inner.slice(0, MAX_DROPS_SHOWN).map((work) => `In "${work.facts.label}": ${work.caveat}`),
    ]
      .filter(Boolean)
      .join(" ");
    if (text) this.#write({ kind: "caveat", text });
  }

  #once(note: RunNote): void {
    const key = JSON.stringify(note);
    const recorded = this.#unreached.get(key);
    if (recorded) this.#unreached.set(key, recorded - 1);
    else this.#write(note);
  }

  #write(note: RunNote): void {
    const { session, run, signal } = this.#context;
    if (!signal.aborted && !session.closed) session.append({ type: "run.note", run: run.id, note });
  }
}
