import * as z from "zod";
import {
  address,
  boolean,
  handle,
  inSession,
  message,
  method,
  mode,
  number,
  optionalBoolean,
  optionalString,
  scoped,
  string,
} from "../common.ts";
import { spawnOptions } from "../task-options.ts";
import { instanceView, seq, turnRow } from "../views.ts";
import { modeMenu, page, whole } from "./sessions.ts";

export const instanceMethods = {
  "subagents.instances": scoped(
    method("A session's instances, latest first.", inSession, {
      instances: z.array(instanceView),
      pending_handoff_count: number,
      seq,
    }),
  ),
  "subagents.instance.create": method(
    "Creates an idle instance. Runs nothing.",
    {
      ...inSession,
      agent: string,
      handle: handle.optional(),
      permissions: mode.optional(),
      isolation: spawnOptions.isolation,
      from: spawnOptions.from,
    },
    { instance: instanceView },
  ),
  "subagents.instance.history": scoped(
    method(
      "An instance's turns, oldest first; with `limit`, the latest so many rows.",
      { ...address, ...page, whole },
      { turns: z.array(turnRow), seq },
    ),
  ),
  "subagents.instance.queue": scoped(
    method("The messages that wait for an instance's running turn to end, oldest first.", address, {
      queued: z.array(z.object({ task_id: string, preview: string })),
    }),
  ),
  "subagents.instance.steer": scoped(
    method(
      "Adds a correction to the running turn.",
      { ...address, text: message, idempotency_key: string.max(256).optional() },
      { status: z.enum(["injected", "no_turn", "unsupported"]), steer_id: optionalString },
    ),
  ),
  "subagents.instance.forget": method("Cancels an instance's work and drops its address. Records stay.", address, {
    removed: boolean,
  }),
  "subagents.instance.set_mode": method(
    "Reads, sets or clears an instance's own mode, from its next turn on.",
    { ...address, mode: optionalString, clear: optionalBoolean },
    { mode: string.nullable(), inherited: string.nullable(), availableModes: modeMenu },
  ),
  "subagents.instance.set_model": method(
    "Reads, sets or clears an instance's own model, from its next turn on.",
    { ...address, model: optionalString, clear: optionalBoolean },
    { model: string.nullable(), availableModels: z.array(z.object({ value: string, name: optionalString })) },
  ),
  "subagents.handoff": scoped(
    method("The block that the next host turn will get. Doesn't consume it.", inSession, { text: string }),
  ),
  "subagent.cancel_instance": scoped(method("Cancels all of an instance's work.", address, { found: boolean })),
};
