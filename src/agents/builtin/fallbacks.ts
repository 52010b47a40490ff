// No list knows every model and server. When one refuses a part of a request that can be done without, the request
// is sent again without it.

import type { ModelRoute } from "../models.ts";
import type { ToolSpec } from "./tool-schemas.ts";

const REFUSED = "(not support|unsupported|not permitted|unrecognized|unknown)";
const refusalOf = (field: string) => new RegExp(`${field}.{0,60}${REFUSED}|${REFUSED}.{0,60}${field}`, "i");

/** The first that matches and is not yet in use is taken. */
const FALLBACKS = {
  "drop-unbound-thinking": {
    when: /bound to a different conversation/i,
    notice: "The start of the conversation has changed, so the model goes on without its earlier thinking.",
  },
  "no-signatures": {
    when: /invalid `?signature|(corrupted|invalid) thought.signature|invalid_encrypted_content|encrypted content .{0,80}could not be/i,
    notice: "The provider refused the model's earlier thinking, so it goes on without it.",
  },
  "no-reasoning-back": { when: refusalOf("reasoning_content"), notice: undefined },
  "no-summary": {
    when: /verified to generate reasoning summar|reasoning\.summary/i,
    notice: "The provider gives this account no summaries of reasoning, so no thinking is shown.",
  },
  "no-effort": {
    when: refusalOf("(effort|thinking)"),
    notice: "The model takes no setting for effort or thinking, so it runs without one.",
  },
  "plain-schemas": {
    when: /schema conversion failed|failed to parse grammar|unable to generate parser/i,
    notice: "The server could not read a tool's schema, so it gets only the arguments' names and types.",
  },
};

export type Fallback = keyof typeof FALLBACKS;

/** These are about one conversation, and say nothing of the model. */
const FOR_ONE_TURN: readonly Fallback[] = ["drop-unbound-thinking", "no-signatures"];

const TOOL_INDEX = /(?:function_declarations\[|\btools\.|\btools\[(?!\d+\]\.function_declarations))(\d+)/;
const TOOL_NAME = /schema for (?:function|tool) ['"`]([^'"`]+)/i;

/** What each model has refused, for as long as the host runs. */
const refused = new Map<string, { fallbacks: Set<Fallback>; tools: Set<string> }>();

const identity = ({ name, inputSchema }: ToolSpec) => name + JSON.stringify(inputSchema);

export class Fallbacks {
  readonly inUse: Set<Fallback>;
  readonly #refused;
  readonly #notice: (text: string) => void;

  constructor({ baseUrl, apiKey, model }: ModelRoute, needs: readonly Fallback[], notice: (text: string) => void) {
    this.#refused = refused.getOrInsert(`${baseUrl} ${apiKey} ${model}`, { fallbacks: new Set(), tools: new Set() });
    this.inUse = new Set([...needs, ...this.#refused.fallbacks]);
    this.#notice = notice;
  }

  accepted(tools: readonly ToolSpec[] = []): readonly ToolSpec[] {
    const { tools: left } = this.#refused;
    return left.size ? tools.filter((tool) => !left.has(identity(tool))) : tools;
  }

  /** Says whether the request, which offered `tools`, is now worth sending again. */
  learn(refusal: string, tools: readonly ToolSpec[]): boolean {
    const named = TOOL_NAME.exec(refusal)?.[1];
    const tool = tools.find(({ name }) => name === named) ?? tools[Number(TOOL_INDEX.exec(refusal)?.[1])];
    if (tool) {
      this.#refused.tools.add(identity(tool));
      this.#notice(`The tool ${tool.name} is left out. ${refusal}`);
      return true;
    }
    const names = Object.keys(FALLBACKS) as Fallback[];
    const name = names.find((each) => !this.inUse.has(each) && FALLBACKS[each].when.test(refusal));
    if (!name) return false;
    this.inUse.add(name);
    if (!FOR_ONE_TURN.includes(name)) this.#refused.fallbacks.add(name);
    const { notice } = FALLBACKS[name];
    if (notice) this.#notice(notice);
    return true;
  }
}
