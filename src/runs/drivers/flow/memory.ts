import { isRecord } from "../../../../protocol/objects.ts";
import { decode } from "../../../../protocol/validate.ts";
import { findJson } from "../../../lib/json-output.ts";
import type { Content, Fields, Message } from "./flow.ts";

/** One flow's messages, by tag. No other flow can read them. */
export class Memory {
  readonly #all: Message[] = [];
  readonly #positions = new Map<string, number[]>();

  add(tag: string, messages: readonly Message[]): void {
    const positions = this.#positions.getOrInsertComputed(tag, () => []);
    for (const message of messages) positions.push(this.#all.push(message) - 1);
  }

  /** Oldest first. Undefined if none of the filter's nodes has run. */
  select(filter: readonly string[] | undefined): Message[] | undefined {
    if (!filter) return [...this.#all];
    if (!filter.some((tag) => this.#positions.has(tag))) return undefined;
    return filter
      .flatMap((tag) => this.#positions.get(tag) ?? [])
      .sort((a, b) => a - b)
      .map((position) => this.#all[position] as Message);
  }
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

const structureOr = (found: unknown, text: string) => (isRecord(found) || Array.isArray(found) ? found : text);

/** The JSON in a message, even amid prose, or else its text. This is for looking up a field. */
export function dataOf({ value }: Content): unknown {
  return typeof value === "string" ? structureOr(findJson(value)?.value, value) : value;
}

/** All of a message: data if it is JSON and nothing else, bare or in one fence. Prose with a `[1]` in it stays text. */
export function wholeOf({ value }: Content): unknown {
  if (typeof value !== "string") return value;
  return structureOr(decode(value.trim().replace(/^```(?:json)?(.*)```$/is, "$1")), value);
}

/** A lone message reads as it is; several say who wrote each. */
export function transcriptOf(messages: readonly Message[]): string {
  const [only] = messages;
  if (only && messages.length === 1) return asText(only.value);
  // No message may close its own tag and go on in another's name.
  const inert = (value: unknown) => asText(value).replace(/<(?=\/message\b|message\s+from\b)/gi, "&lt;");
  return messages
    .map(({ from, value }) => `<message from=${JSON.stringify(from)}>\n${inert(value)}\n</message>`)
    .join("\n\n");
}

/** The fields of the JSON object in a message. */
export function fieldsOf(message: Content, read = dataOf): Fields | undefined {
  const data = read(message);
  return isRecord(data) && !message.file ? data : undefined;
}

/** What a function is called with. Later sources win. */
export function paramsOf(messages: readonly Message[], variables: Fields, prefilled: Fields | undefined): Fields {
  const list = messages.map(wholeOf);
  const byProducer = new Map<string, unknown[]>();
  for (const [i, { from }] of messages.entries()) byProducer.getOrInsert(from, []).push(list[i]);
  const merged = messages.flatMap((message) => Object.entries(fieldsOf(message) ?? {}));
  return {
    ...Object.fromEntries(merged),
    node_outputs: Object.fromEntries(byProducer),
    input_list: list,
    ...variables,
    ...prefilled,
  };
}

/** `a.b.0` in some data. A key that has dots in it comes first. */
export function fieldAt(data: unknown, path: string): unknown {
  const step = (value: unknown, key: string) =>
    typeof value === "object" && value !== null && Object.hasOwn(value, key) ? (value as Fields)[key] : undefined;
  return step(data, path) ?? path.split(".").reduce(step, data);
}
