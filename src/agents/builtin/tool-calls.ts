import { messageOf, overLimit } from "../../../protocol/errors.ts";
import { suggest } from "../../../protocol/text.ts";
import type { Tool, ToolOutput, Turn } from "../../core/backend.ts";
import type { ToolCallPart } from "../../core/messages.ts";
import { type Conversation, toolResult } from "./conversation.ts";

/** Runs one turn's tool calls, and stops a model that only goes round in circles. */
export class ToolCalls {
  readonly #turn: Turn;
  readonly #conversation: Conversation;
  #count = 0;
  #last = "";
  #repeats = 0;

  constructor(turn: Turn, conversation: Conversation) {
    this.#turn = turn;
    this.#conversation = conversation;
  }

  /** Calls run side by side, except that one which changes something runs alone and in its place. */
  async run(calls: readonly ToolCallPart[], tools: readonly Tool[], garbled: ReadonlySet<string>): Promise<void> {
    this.#checkLimits(calls);
    const running: Promise<void>[] = [];
    for (const call of calls) {
      const tool = tools.find(({ name }) => name === call.toolName);
      if (!tool?.concurrent) await Promise.all(running);
      if (this.#turn.signal.aborted) break;
      const unknown = () =>
        `There is no tool "${call.toolName}" here. ${suggest(
          call.toolName,
          tools.map(({ name }) => name),
        )}`;
      const problem = !tool
        ? unknown()
        : garbled.has(call.toolCallId)
          ? "The arguments were not a JSON object."
          : undefined;
      running.push(
        this.#runOne(call, async () => (tool && !problem ? tool.call(call.input) : { ok: false, text: problem ?? "" })),
      );
      if (!tool?.concurrent) await Promise.all(running);
    }
    await Promise.all(running);
  }

  #checkLimits(calls: readonly ToolCallPart[]): void {
    const { toolCalls, repeatedCalls } = this.#turn.config.limits;
    this.#count += calls.length;
    if (this.#count > toolCalls) throw overLimit("toolCalls", toolCalls, "The agent made too many tool calls");
    // Equal calls in one reply are a deliberate fan-out; the same reply over and over is a loop.
    const signature = JSON.stringify(calls.map(({ toolName, input }) => [toolName, input]));
    this.#repeats = signature === this.#last ? this.#repeats + 1 : 1;
    this.#last = signature;
    if (this.#repeats > repeatedCalls) {
      throw overLimit("repeatedCalls", repeatedCalls, `The agent kept making the same ${calls[0]?.toolName} call`);
    }
  }

  async #runOne(call: ToolCallPart, invoke: () => Promise<ToolOutput>): Promise<void> {
    const turn = this.#turn;
    turn.toolStarted(call.toolCallId, call.toolName, call.input);
    const output = await invoke().catch((error) => ({ ok: false, text: messageOf(error) }));
    turn.toolEnded(call.toolCallId, output);
    const text = turn.redact(output.text) || "(no output)";
    this.#conversation.add({ message: { role: "tool", content: [toolResult(call, output.ok, text)] } });
  }
}
