import type { SessionEvent } from "../../protocol/events.ts";
import { planText } from "../../protocol/format/plan.ts";
import { oneLine } from "../../protocol/format/text.ts";
import { plain, progress } from "./output.ts";

function gist(input: unknown): string {
  const first =
    typeof input === "object" && input ? Object.values(input).find((value) => typeof value === "string") : input;
  return oneLine(typeof first === "string" ? first : "", 100);
}

export const stepOf = (name: string, input: unknown) => `${oneLine(name, 200)} ${gist(input)}`.trim();

/** A task's first turn has the task's id, and later ones a suffix. */
export function belongsTo({ payload }: SessionEvent, taskId: string): boolean {
  return (
    ("task_id" in payload && payload.task_id === taskId) ||
    ("turn_id" in payload && payload.turn_id?.split(".")[0] === taskId)
  );
}

/** Shows turns as they happen: their text on stdout if `streams`, and all else on stderr. */
export class LiveView {
  /** Whether any reply text has been shown. */
  showedText = false;
  readonly #streams: boolean;
  #midLine = false;
  #lastNotice = "";

  constructor(streams: boolean) {
    this.#streams = streams;
  }

  endLine(): void {
    if (this.#midLine) process.stdout.write("\n");
    this.#midLine = false;
  }

  note(text: string, style?: Parameters<typeof progress>[1]): void {
    this.endLine();
    progress(text, style);
  }

  /** Takes the lines of `watchWaiting`. */
  waiting(text: string): void {
    // A retry comes with a notice, which a view that began later has missed.
    const [, reason] = /^waiting for a retry until .*?: (.+)$/.exec(text) ?? [];
    if (text && !(reason && this.#lastNotice.startsWith(reason))) this.note(text, "yellow");
  }

  show({ type, payload }: SessionEvent): void {
    if (type === "token.delta" && this.#streams) {
      process.stdout.write(plain(payload.text));
      this.showedText = true;
      this.#midLine = !payload.text.endsWith("\n");
    } else if (type === "tool.start")
      this.note(`· ${planText(payload.name, payload.arguments) ?? stepOf(payload.name, payload.arguments)}`);
    else if (type === "tool.complete" && !payload.ok) this.note(`  ${oneLine(payload.result_preview, 200)}`);
    else if (type === "message.injected") this.note(`· steered: ${oneLine(payload.content, 200)}`);
    else if (type === "message.retracted" && this.#streams && payload.text_length)
      this.note("· the reply above broke off, and is withdrawn", "yellow");
    else if (type === "notice") {
      this.#lastNotice = payload.text;
      this.note(payload.text, "yellow");
    } else if (type === "message.complete" || type === "error") this.endLine();
  }
}
