// Commands that go on while the agent works, such as a dev server. `startShell` ends each with its turn.
import { EventEmitter, once } from "node:events";
import * as z from "zod";
import { optionalBoolean, optionalString, positive } from "../../../protocol/common.ts";
import { possibleSecretAtEnd } from "../../config/environment.ts";
import type { ToolOutput } from "../../core/session/backend.ts";
import type { RunningTurn } from "../../core/turn/turn.ts";
import { type Tool, workspaceTool } from "../tool.ts";
import type { StartedShell } from "./start-shell.ts";

const MAX_UNREAD = 1024 * 1024;
const FIRST_OUTPUT_SECONDS = 1;
const LAST_OUTPUT_MS = 100;

class BackgroundCommand {
  readonly #turn: RunningTurn;
  readonly #started: StartedShell;
  readonly #findSecrets: () => void;
  readonly #changes = new EventEmitter();
  #unread = "";
  #dropped = 0;
  #stopped = false;
  #ending: ToolOutput | undefined;

  constructor(turn: RunningTurn, started: StartedShell, findSecrets: () => void) {
    this.#turn = turn;
    this.#started = started;
    this.#findSecrets = findSecrets;
    const { child, end } = started.owned;
    child.stdin.end();
    for (const pipe of [child.stdout, child.stderr]) pipe.setEncoding("utf8").on("data", (text) => this.#keep(text));
    const ended = (ok: boolean, text: string) => {
      this.#ending ??= this.#stopped ? { ok: true, text: "Stopped" } : { ok, text };
      this.#changes.emit("change");
    };
    const exited = (code: number | null, signal: string | null) =>
      ended(code === 0, signal ? `Ended by ${signal}` : `Exit code ${code}`);
    child.once("error", ({ message }) => ended(false, message)).once("close", exited);
    child.once("exit", async (code, signal) => {
      await end();
      // A process that got away would hold the pipes open.
      setTimeout(exited, LAST_OUTPUT_MS, code, signal).unref();
    });
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#started.owned.end();
  }

  /** What it has printed since the last read, once that holds `until`, or it has ended, or the time is up. */
  async read(seconds: number, until: string | undefined): Promise<ToolOutput> {
    const signal = AbortSignal.any([this.#turn.signal, AbortSignal.timeout(Math.ceil(seconds * 1000))]);
    const isThere = () => !this.#stopped && (until ? this.#unread.includes(until) : this.#unread !== "");
    while (!this.#ending && !isThere() && !signal.aborted)
      await once(this.#changes, "change", { signal }).catch(() => {});
    this.#findSecrets();
    const masked = this.#turn.redact(this.#unread);
    const safe = masked.length - (this.#ending ? 0 : possibleSecretAtEnd(masked, this.#turn.session.setup.secrets));
    const gap = this.#dropped ? `[${this.#dropped} earlier characters were dropped]\n` : "";
    const text = `${gap}${masked.slice(0, safe).trimEnd()}\n[${this.#ending?.text ?? "Still running"}]`.trimStart();
    this.#unread = masked.slice(safe);
    this.#dropped = 0;
    return this.#ending ? this.#started.explain({ ok: this.#ending.ok, text }) : { ok: true, text };
  }

  #keep(text: string): void {
    this.#unread += text;
    if (this.#unread.length > 2 * MAX_UNREAD) {
      // Masked first, since half a secret would not be recognised.
      const masked = this.#turn.redact(this.#unread);
      this.#unread = masked.slice(-MAX_UNREAD);
      this.#dropped += masked.length - this.#unread.length;
    }
    this.#changes.emit("change");
  }
}

const commands = new WeakMap<RunningTurn, BackgroundCommand[]>();

/** `findSecrets` takes in those that the command may have made or printed. */
export async function runInBackground(turn: RunningTurn, started: StartedShell, findSecrets: () => void) {
  const command = new BackgroundCommand(turn, started, findSecrets);
  const id = commands.getOrInsert(turn, []).push(command);
  const { ok, text } = await command.read(FIRST_OUTPUT_SECONDS, undefined);
  const lines = [
    `Started as ${id}. It ends with your turn at the latest.`,
    `The tool command_output {"id":${id}} gives its new output (call it with use_tool if it isn't listed). Add "until": TEXT to wait for that, "wait_seconds", or "stop": true.`,
    started.sandboxed &&
      'It is in a sandbox, so other commands can\'t reach its ports. Run a server and its client in one command, or both with "outside": true.',
    text,
  ];
  return { ok, text: lines.filter(Boolean).join("\n") };
}

const commandOutput = workspaceTool({
  description: "Read the new output of a command that shell started in the background, or stop it.",
  params: z.object({
    id: positive,
    until: optionalString.describe("Wait for this text, not just any output."),
    wait_seconds: z.number().min(0).max(3600).default(30),
    stop: optionalBoolean,
  }),
  needs: "ask",
  sandboxed: true,
  async run({ id, until, wait_seconds, stop }, turn) {
    const command = commands.get(turn)?.[id - 1];
    if (!command) throw new Error(`This turn has no background command ${id}. Those of earlier turns have ended.`);
    if (stop) await command.stop();
    return command.read(wait_seconds, until);
  },
});

export const backgroundTools: Record<string, Tool> = {
  command_output: { ...commandOutput, comesWith: "shell", listedFor: () => false },
};
