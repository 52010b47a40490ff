import { hash } from "node:crypto";
import { messageOf, overLimit } from "../../../protocol/errors.ts";
import { suggest } from "../../../protocol/format/text.ts";
import { isRecord } from "../../../protocol/objects.ts";
import { decode } from "../../../protocol/validate.ts";
import type { BoundTool, ToolOutput, Turn } from "../../core/session/backend.ts";
import { type Conversation, toolResult } from "./conversation.ts";
import type { ToolCallPart } from "./messages.ts";
import { USE_TOOL } from "./prefix.ts";

interface Invocation {
  name: string;
  input: unknown;
}

/** The call that is meant, so that records and approvals name the real tool. */
function unwrap({ toolName, input }: ToolCallPart): Invocation {
  if (toolName !== USE_TOOL.name || !isRecord(input)) return { name: toolName, input };
  return { name: String(input.name), input: decode(input.arguments || {}) };
}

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

  /**
   * Calls run side by side, except that one which changes something runs alone and in its place.
   * `tools` are those of this turn: that the request listed another gives no right to it.
   */
  async run(calls: readonly ToolCallPart[], tools: readonly BoundTool[], garbled: ReadonlySet<string>): Promise<void> {
    const { toolCalls } = this.#turn.config.limits;
    this.#count += calls.length;
    if (this.#count > toolCalls) throw overLimit("toolCalls", toolCalls, "The agent made too many tool calls");
    const names = tools.map(({ name }) => name);
    const running: Promise<string>[] = [];
    for (const call of calls) {
      const { name, input } = unwrap(call);
      const tool = tools.find((each) => each.name === name);
      if (!tool?.concurrent) await Promise.all(running);
      if (this.#turn.signal.aborted) break;
      const invoke = async () => {
        if (garbled.has(call.toolCallId) || !isRecord(input)) throw new Error("The arguments were not a JSON object.");
        if (!tool) throw new Error(`There is no tool "${name}" here. ${suggest(name, names)}`);
        return tool.call(input);
      };
      running.push(this.#runOne(call, { name, input }, invoke));
      if (!tool?.concurrent) await Promise.all(running);
    }
    this.#checkProgress(calls.map(unwrap), await Promise.all(running));
  }

  /** Equal calls in one reply are a deliberate fan-out, and a new result is progress. Only all the same is a loop. */
  #checkProgress(calls: Invocation[], results: string[]): void {
    const { repeatedCalls } = this.#turn.config.limits;
    const signature = hash("sha256", JSON.stringify([calls, results]));
    this.#repeats = signature === this.#last ? this.#repeats + 1 : 1;
    this.#last = signature;
    if (this.#repeats <= repeatedCalls) return;
    const what = `The agent kept making the same ${calls[0]?.name} call, with the same result`;
    throw overLimit("repeatedCalls", repeatedCalls, what);
  }

  async #runOne(call: ToolCallPart, { name, input }: Invocation, invoke: () => Promise<ToolOutput>): Promise<string> {
    const turn = this.#turn;
    turn.toolStarted(call.toolCallId, name, input);
    const output: ToolOutput = await invoke().catch((error) => ({ ok: false, text: messageOf(error) }));
    turn.toolEnded(call.toolCallId, output);
    const text = turn.redact(output.text) || "(no output)";
    const files = output.files?.map((file) => ({
      type: "file" as const,
      ...file,
      filename: turn.redact(file.filename),
    }));
    const result = { ...toolResult(call, output.ok, text), ...(files?.length && { files }) };
    this.#conversation.add({ message: { role: "tool", content: [result] } });
    // A new screenshot with the same caption is progress too.
    return text + (files ?? []).map(({ data }) => data).join("");
  }
}
