import { createInterface, type Interface } from "node:readline/promises";
import type { Command } from "commander";
import { hasEnded, questionIdOf } from "../../../protocol/enums.ts";
import { messageOf } from "../../../protocol/errors.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { action, type Context, startsWork, type WorkFlags } from "../context.ts";
import { finishTask } from "../follow.ts";
import { textOf } from "../input.ts";
import { LiveView } from "../live-view.ts";
import { EXIT, progress } from "../output.ts";
import { answerWith, describe, promptFor, type Question } from "../questions.ts";
import { conclude, followRun } from "../workflow/follow-run.ts";
import { printRow } from "./watching.ts";

const RECENT_ROWS = 6;

/** Reads a turn's events, and gives the id of a run at the moment that a slash command has started it. */
function runSpotter(): (event: SessionEvent) => string | undefined {
  let startsRun = false;
  return ({ type, payload }) => {
    if (type === "tool.start") startsRun = payload.name === "workflow.run";
    if (type !== "tool.complete" || !payload.ok || !startsRun) return undefined;
    return /"run_id":"(.*?)"/.exec(payload.result_preview)?.[1];
  };
}

/** The main conversation on a terminal. Typing during a turn steers it. */
class Chat {
  readonly #context: Context<WorkFlags>;
  readonly #sessionKey: string;
  readonly #terminal: Interface;
  readonly #view = new LiveView(true);
  readonly #running = new Set<string>();
  /** Runs that a slash command started. No model will tell their result. */
  readonly #ownRuns = new Set<string>();
  readonly #spotRun = runSpotter();
  #questions: Question[] = [];

  constructor(context: Context<WorkFlags>, sessionKey: string) {
    this.#context = context;
    this.#sessionKey = sessionKey;
    this.#terminal = createInterface({ input: process.stdin, output: process.stdout });
  }

  async run(): Promise<void> {
    const { client } = this.#context;
    const session_key = this.#sessionKey;
    const { info, messages, seq } = await client.call("session.resume", { session_key, limit: RECENT_ROWS });
    for (const message of messages) printRow({ ...message, content: message.text });
    for (const { live, call_id } of messages) if (live) this.#running.add(call_id);
    progress(
      `Session ${session_key}, ${info.permissions}, ${info.model ?? info.agent ?? "no model"}. /help lists commands; Ctrl-D leaves.`,
    );
    client.onQuestion(({ method, params }) => {
      const first = this.#questions[0];
      if (method === "approval.request" || method === "clarify.request") this.#questions.push(params);
      else this.#questions = this.#questions.filter((open) => questionIdOf(open) !== questionIdOf(params));
      const next = this.#questions[0];
      if (next && next !== first) this.#note(describe(next), "yellow");
      this.#prompt();
    });
    await client.subscribe(session_key, (event) => this.#show(event), { afterSeq: seq });
    this.#terminal.on("SIGINT", () =>
      this.#running.size
        ? client.call("turn.cancel", { session_key, keep_queued: true }).catch(() => {})
        : this.#terminal.close(),
    );
    this.#prompt();
    for await (const line of this.#terminal) {
      if (/^\/(exit|quit)$/.test(line.trim())) break;
      await this.#handle(line).catch((error) => this.#note(messageOf(error), "red"));
      this.#prompt();
    }
    this.#terminal.close();
  }

  async #handle(line: string): Promise<void> {
    const { client } = this.#context;
    const [question] = this.#questions;
    if (question && !line.startsWith("/")) await answerWith(client, question, line);
    else if (line.trim())
      await client.call("turn.send", { session_key: this.#sessionKey, content: line, busy: "inject" });
  }

  #prompt(): void {
    const [question] = this.#questions;
    this.#terminal.setPrompt(question ? promptFor(question) : this.#running.size ? "" : "> ");
    if (question || !this.#running.size) this.#terminal.prompt(true);
  }

  #clearPrompt(): void {
    if (this.#terminal.getPrompt()) process.stdout.write("\r\x1b[K");
  }

  #note(text: string, style?: Parameters<typeof progress>[1]): void {
    this.#clearPrompt();
    this.#view.note(text, style);
  }

  /** Now if the run has ended, or else when it does. */
  #tellResult(run_id: string | undefined): void {
    if (!run_id) return;
    this.#ownRuns.add(run_id);
    const tell = async () => {
      const detail = await this.#context.client.call("workflow.detail", { run_id });
      if (!hasEnded(detail.run) || !this.#ownRuns.delete(run_id)) return;
      this.#clearPrompt();
      await conclude(this.#context, detail);
      this.#prompt();
    };
    tell().catch((error) => this.#note(messageOf(error), "red"));
  }

  #show(event: SessionEvent): void {
    const { type, payload } = event;
    if (type === "subagent.status" && (hasEnded(payload) || payload.status === "interrupted")) {
      this.#note(
        `· ${payload.agent}${payload.instance ? `/${payload.instance}` : ""} ${payload.status}: rookery logs ${payload.task_id}`,
      );
    } else if (type === "workflow.phase") {
      this.#note(`· ${oneLine(payload.title, 200)} (${payload.run_id})`);
    } else if (type === "dag.run_completed" && this.#ownRuns.has(payload.run_id)) {
      this.#tellResult(payload.run_id);
    } else if (type === "dag.run_completed") {
      this.#note(
        `· run ${payload.status}, ${payload.summary.completed} of ${payload.summary.total}: rookery logs ${payload.run_id}`,
      );
    } else if ((type === "notice" || "turn_id" in payload) && !("target" in payload)) {
      this.#clearPrompt();
      if (type === "message.start") this.#running.add(payload.turn_id);
      if (type === "message.complete" || type === "error") this.#running.delete(payload.turn_id);
      this.#tellResult(this.#spotRun(event));
      this.#view.show(event);
      if (type === "error") this.#view.note(payload.detail, "red");
    } else return;
    this.#prompt();
  }
}

async function chat(context: Context<WorkFlags>, words: string[]): Promise<number> {
  const { client, flags } = context;
  const { permissions, budget } = flags;
  const session_key = await context.workSession();
  if (!words.length && process.stdin.isTTY && process.stdout.isTTY && !flags.json) {
    if (permissions || budget) await client.call("session.configure", { session_key, permissions, budget });
    await new Chat(context, session_key).run();
    return EXIT.ok;
  }
  const content = await textOf(words.length ? words : ["-"]);
  const afterSeq = await context.seqNow(session_key);
  const started = await client.call("turn.send", { session_key, content, permissions, budget, busy: "queue" });
  const spotRun = runSpotter();
  let runId: string | undefined;
  return finishTask(context, started, afterSeq, "The host", {
    show(event) {
      runId ??= spotRun(event);
    },
    follow(output) {
      if (!runId) return undefined;
      progress(output);
      return followRun(context, runId, afterSeq);
    },
  });
}

export function addChatCommand(program: Command): void {
  startsWork(program.command("chat"))
    .description("talk to the host agent; with a message, or from a pipe, just one turn")
    .argument("[message...]")
    .action(action(chat));
}
