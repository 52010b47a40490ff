// No list knows every model and server. When one refuses a part of a request that can be done without, the request
// is sent again without it.

import { hash } from "node:crypto";
import { cut } from "../../../protocol/format/text.ts";
import type { ModelRoute } from "../models.ts";
import type { FilePart } from "./messages.ts";
import type { PromptMessage } from "./sdk-messages.ts";
import { toolFiles, withoutFiles } from "./tool-files.ts";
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

/** A model that can't see, or a file that is damaged, too large or too long. */
const ABOUT_A_FILE =
  /image|\bpdf|document\b|\bfile\b|file_data|multi-?modal|\bvision|mime|media.type|content.{0,20}(a string|type)/i;

/** What each model has refused, for as long as the host runs. */
const refused = new Map<string, { fallbacks: Set<Fallback>; tools: Set<string>; files: Map<string, string> }>();

const fileKey = ({ data }: FilePart) => hash("sha256", data);

const identity = ({ name, inputSchema }: ToolSpec) => name + JSON.stringify(inputSchema);

export class Fallbacks {
  readonly inUse: Set<Fallback>;
  readonly #refused;
  readonly #notice: (text: string) => void;

  constructor({ baseUrl, apiKey, model }: ModelRoute, needs: readonly Fallback[], notice: (text: string) => void) {
    this.#refused = refused.getOrInsert(`${baseUrl} ${apiKey} ${model}`, {
      fallbacks: new Set(),
      tools: new Set(),
      files: new Map(),
    });
    this.inUse = new Set([...needs, ...this.#refused.fallbacks]);
    this.#notice = notice;
  }

  accepted(tools: readonly ToolSpec[] = []): readonly ToolSpec[] {
    const { tools: left } = this.#refused;
    return left.size ? tools.filter((tool) => !left.has(identity(tool))) : tools;
  }

  /** A result stays in its conversation, so a file that was refused once would fail each later request. */
  withoutRefusedFiles(messages: PromptMessage[]): PromptMessage[] {
    const { files } = this.#refused;
    return files.size ? messages.map((message) => withoutFiles(message, (file) => files.get(fileKey(file)))) : messages;
  }

  /** Says whether the request, which had these tools and messages, is now worth sending again. */
  learn(refusal: string, tools: readonly ToolSpec[], messages: readonly PromptMessage[]): boolean {
    const named = TOOL_NAME.exec(refusal)?.[1];
    const tool = tools.find(({ name }) => name === named) ?? tools[Number(TOOL_INDEX.exec(refusal)?.[1])];
    if (tool) {
      this.#refused.tools.add(identity(tool));
      this.#notice(`The tool ${tool.name} is left out. ${refusal}`);
      return true;
    }
    const names = Object.keys(FALLBACKS) as Fallback[];
    const name = names.find((each) => !this.inUse.has(each) && FALLBACKS[each].when.test(refusal));
    if (!name) return this.#dropFile(refusal, messages);
    this.inUse.add(name);
    if (!FOR_ONE_TURN.includes(name)) this.#refused.fallbacks.add(name);
    const { notice } = FALLBACKS[name];
    if (notice) this.#notice(notice);
    return true;
  }

  /** The latest is the likeliest cause, since those before it were taken. */
  #dropFile(refusal: string, messages: readonly PromptMessage[]): boolean {
    const file = ABOUT_A_FILE.test(refusal) && toolFiles(messages).at(-1);
    if (!file) return false;
    this.#refused.files.set(fileKey(file), cut(refusal, 300));
    this.#notice(`The model goes on without ${file.filename}. ${refusal}`);
    return true;
  }
}
