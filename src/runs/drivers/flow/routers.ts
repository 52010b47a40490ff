// Picks the one node that comes next.

import { oneLine, suggest } from "../../../../protocol/format/text.ts";
import { entryOf } from "../../../../protocol/objects.ts";
import { findJson } from "../../../lib/json-output.ts";
import type { WorkerRequest } from "../../driver.ts";
import type { FieldRouter, Message, ModelRouter } from "./flow.ts";
import { asText, dataOf, fieldAt, transcriptOf } from "./memory.ts";

/** Goes by the newest message that has the field. */
export function matchField({ field, routes, otherwise }: FieldRouter, messages: readonly Message[]): string {
  const value = messages.map((message) => fieldAt(dataOf(message), field)).findLast((each) => each !== undefined);
  const key = value === undefined ? undefined : asText(value);
  const target = (key === undefined ? undefined : entryOf(routes, key)) ?? otherwise;
  if (target !== undefined) return target;
  if (key === undefined) throw new Error(`The output has no field "${field}", and the router has no default.`);
  const choices = suggest(key, Object.keys(routes));
  throw new Error(`"${field}" is "${oneLine(key)}", which has no route, and the router has no default. ${choices}`);
}

/** Files are left out: a router reads only what they are called. */
export function routingRequest(
  { worker, options, window }: ModelRouter,
  targets: readonly string[],
  messages: readonly Message[],
  path: readonly string[],
): WorkerRequest {
  const menu = targets.map((name) => [`- ${name}`, entryOf(options, name)].filter(Boolean).join(": "));
  const prompt = [
    transcriptOf(window ? messages.slice(-window) : messages),
    `Steps taken so far: ${path.join(" → ")}`,
    `Choose the next step:\n${menu.join("\n")}`,
  ].join("\n\n");
  const schema = { type: "object", properties: { next: { type: "string", enum: targets } }, required: ["next"] };
  return { ...worker, prompt, options: { ...worker.options, schema } };
}

export const routeIn = (reply: string) => String(fieldAt(findJson(reply)?.value, "next"));
