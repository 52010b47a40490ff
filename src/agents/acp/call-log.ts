// Puts an agent's tool calls in the record. ACP sends each one as a series of patches.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { PlanEntry, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { nanoid } from "nanoid";
import { messageOf } from "../../../protocol/errors.ts";
import { PLAN_TOOL, planProgress } from "../../../protocol/format/plan.ts";
import { isRecord } from "../../../protocol/objects.ts";
import type { ToolOutput, Turn } from "../../core/session/backend.ts";
import { shortDiff } from "../../lib/diff.ts";
import { diffOf, nameOf, outputOf } from "./tool-calls.ts";

/** Claude fills in a call while its model writes it, so a call is recorded once it has stood still for this long. */
const SETTLE_MS = 200;
const SETTLE_WITHOUT_INPUT_MS = 2000;
/** A longer output gets a file of its own. */
const MAX_INLINE = 4000;

interface Tracked {
  call: ToolCallUpdate;
  /** What its command has printed, which Codex sends only in pieces. */
  printed: string;
  exitCode?: unknown;
  /** A later patch may replace the content that held it. */
  diff?: string;
  /** Its name and input as the record has them. */
  recorded?: string;
  timer?: NodeJS.Timeout;
}

function inputOf({ rawInput, locations }: ToolCallUpdate): unknown {
  if (rawInput !== undefined && !(isRecord(rawInput) && !Object.keys(rawInput).length)) return rawInput;
  return locations?.length ? { paths: locations.map(({ path }) => path) } : undefined;
}

function takeTerminal(tracked: Tracked, meta: ToolCallUpdate["_meta"], maxLength: number): void {
  const piece = meta?.terminal_output_delta ?? meta?.terminal_output;
  if (isRecord(piece) && typeof piece.data === "string" && tracked.printed.length <= maxLength) {
    tracked.printed += piece.data;
    if (tracked.printed.length > maxLength) tracked.printed += "\n[The rest was cut at limits.messageBytes.]";
  }
  if (isRecord(meta?.terminal_exit)) tracked.exitCode = meta.terminal_exit.exit_code;
}

export class CallLog {
  /** How many calls the turn has made. */
  count = 0;
  readonly #turn: Turn;
  readonly #open = new Map<string, Tracked>();
  /** For each call that has ended, whether the record has a diff of it. */
  readonly #ended = new Map<string, boolean>();

  constructor(turn: Turn) {
    this.#turn = turn;
  }

  get busy(): boolean {
    return this.#open.size > 0;
  }

  /** Records the agent's plan as the call that a builtin agent would make. */
  plan(entries: PlanEntry[]): void {
    const plan = (Array.isArray(entries) ? entries : [])
      .filter(isRecord)
      .map(({ content, status }) => ({ step: content, status }));
    const call = `plan-${++this.count}`;
    this.flush();
    this.#turn.toolStarted(call, PLAN_TOOL, { plan });
    this.#turn.toolEnded(call, { ok: true, text: planProgress(plan) });
  }

  /** Takes a `tool_call`, which `begins` one, or a `tool_call_update`. */
  update(patch: ToolCallUpdate, begins: boolean): void {
    const id = String(patch.toolCallId);
    if (!begins && !this.#open.has(id) && this.#ended.has(id)) {
      this.#addLate({ ...patch, toolCallId: id });
      return;
    }
    const tracked = this.#merge(patch);
    const { status } = tracked.call;
    if (status === "completed" || status === "failed") this.#end(tracked);
    else {
      const delay = inputOf(tracked.call) === undefined ? SETTLE_WITHOUT_INPUT_MS : SETTLE_MS;
      clearTimeout(tracked.timer);
      // One that is printing has all its input, and may never stand still.
      if (!tracked.printed) tracked.timer = setTimeout(() => this.#record(tracked), delay);
      else if (!tracked.recorded) this.#record(tracked);
    }
  }

  /** The whole of a call that the agent asks about. */
  askedAbout(patch: ToolCallUpdate): ToolCallUpdate {
    const tracked = this.#merge(patch);
    this.#record(tracked);
    return tracked.call;
  }

  /** Records the calls that are not there yet, so that they come before what the agent says next. */
  flush(): void {
    for (const tracked of this.#open.values()) if (!tracked.recorded) this.#record(tracked);
  }

  /** Records what there is of the calls that the turn's end has cut off. */
  close(): void {
    for (const tracked of this.#open.values()) this.#end(tracked, "[The turn ended before this call did.]");
  }

  #merge(patch: ToolCallUpdate): Tracked {
    const toolCallId = String(patch.toolCallId);
    const tracked = this.#open.getOrInsertComputed(toolCallId, () => {
      this.count++;
      return { call: { toolCallId }, printed: "" };
    });
    const given = Object.entries(patch).filter(([, value]) => value !== null && value !== undefined);
    const _meta = { ...tracked.call._meta, ...patch._meta };
    tracked.call = { ...tracked.call, ...Object.fromEntries(given), toolCallId, _meta };
    takeTerminal(tracked, patch._meta, this.#turn.config.limits.messageBytes);
    if (patch.content) tracked.diff = diffOf(patch) ?? tracked.diff;
    return tracked;
  }

  /** A call that has changed since it was recorded is recorded again, under the same id. */
  #record(tracked: Tracked): void {
    clearTimeout(tracked.timer);
    const { call } = tracked;
    const input = inputOf(call) ?? {};
    const now = JSON.stringify([nameOf(call), input]);
    if (now !== tracked.recorded) this.#turn.toolStarted(call.toolCallId, nameOf(call), input);
    tracked.recorded = now;
  }

  #end(tracked: Tracked, remark?: string): void {
    const { call, printed, exitCode, diff } = tracked;
    // Calls are recorded in the order in which they began.
    for (const earlier of this.#open.values()) {
      if (earlier === tracked) break;
      if (!earlier.recorded && inputOf(earlier.call) !== undefined) this.#record(earlier);
    }
    this.#record(tracked);
    this.#open.delete(call.toolCallId);
    this.#ended.set(call.toolCallId, diff !== undefined);
    const output = outputOf(call, this.#turn.workdir);
    const text = [printed || output.text, exitCode && `[Exit code ${exitCode}]`, remark].filter(Boolean).join("\n");
    this.#report(call.toolCallId, { ...output, text, diff });
  }

  /** An agent may send an edit's diff only after it has said that the edit is complete. */
  #addLate(patch: ToolCallUpdate): void {
    const diff = this.#ended.get(patch.toolCallId) ? undefined : diffOf(patch);
    if (!diff) return;
    this.#ended.set(patch.toolCallId, true);
    this.#report(patch.toolCallId, { ok: true, text: "", diff });
  }

  #report(id: string, output: ToolOutput): void {
    const { text, diff = "" } = output;
    const notes = [
      text.length > MAX_INLINE && this.#store("output", text),
      shortDiff(diff) !== diff && this.#store("diff", diff),
    ];
    this.#turn.toolEnded(id, { ...output, text: [...notes.filter(Boolean), text].join("\n") });
  }

  /** The journal keeps only the start, and the whole of an external agent's is nowhere else. Says where it went. */
  #store(what: string, content: string): string {
    try {
      const directory = join(this.#turn.recordDir, "outputs");
      const path = join(directory, `${nanoid(10)}.txt`);
      mkdirSync(directory, { recursive: true });
      writeFileSync(path, this.#turn.redact(content));
      return `[The whole ${what} is in ${path}]`;
    } catch (error) {
      return `[The whole ${what} could not be stored: ${messageOf(error)}]`;
    }
  }
}
