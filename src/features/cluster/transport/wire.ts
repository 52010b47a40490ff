// What hosts and workers say to each other. Each side parses what it gets, so nothing unlisted here gets through.

import * as z from "zod";
import {
  boolean,
  mode,
  number,
  optionalBoolean,
  optionalNumber,
  optionalString,
  string,
} from "../../../../protocol/common.ts";
import { taskOptions } from "../../../../protocol/task-options.ts";

/** The number changes when hosts and workers of two versions could no longer understand each other. */
const PREFIX = "rookery.1";

export const SUBJECTS = {
  /** Stored: offers, each of which one worker takes. */
  offers: (pool: string) => `${PREFIX}.offers.${pool}`,
  /** Stored: messages for one host or one worker, in order. */
  mail: (address: string) => `${PREFIX}.mail.${address}`,
  claim: (host: string) => `${PREFIX}.claim.${host}`,
  inquiry: (worker: string) => `${PREFIX}.inquiry.${worker}`,
  beat: `${PREFIX}.beat`,
  rollCall: `${PREFIX}.roll-call`,
};

export const BEAT_MS = 2000;

/** Becomes part of a subject or a file's name. */
const token = z.string().regex(/^[\w-]{1,64}$/);
const names = z.array(string);
const steer = z.object({ id: string, text: string });
const commit = z.string().regex(/^[0-9a-f]{40,64}$/);

/** An offer only says that there is work. The host gives it to whoever claims it, under a lease. */
export const offer = z.object({ host: token, turn: string });
export const claim = z.object({ turn: string, worker: token, name: string });

/** A conversation with one of the worker's agents. */
const context = z.object({
  agent: string,
  /** If the worker has no such agent, its default one will do. */
  anyAgent: optionalBoolean,
  conversation: token,
  mode,
  model: optionalString,
  agentMode: optionalString,
  tier: optionalString,
});
export type RemoteContext = z.output<typeof context>;

/** Names and text only: what runs is for the worker's own config to say. */
export const assignment = context.extend({
  ...offer.shape,
  lease: token,
  task: string,
  label: string,
  prompt: string,
  preamble: optionalString,
  /** Corrections that it is yet to hear. */
  steers: z.array(steer),
  /** The reply so far, if this only carries steers that came just too late for it. */
  earlier: optionalString,
  /** A person's own turn, which waits for no slot. */
  direct: boolean,
  /** A model asked for it, so an unconfined agent needs the user's approval. */
  byModel: boolean,
  options: taskOptions.pick({
    systemPrompt: true,
    mcps: true,
    tools: true,
    writable: true,
    maxToolCalls: true,
    exactModel: true,
    sampling: true,
  }),
  media: z.array(z.object({ name: string, base64: string })),
  /** Work in this folder of a checkout of this commit, and send back what changed. */
  checkout: z.object({ commit, folder: string.refine((path) => !path.split("/").includes("..")) }).optional(),
});
export type Assignment = z.output<typeof assignment>;

/** `shallow`: where the history of the host's clone is cut off. */
const shipment = z.object({ bundle: string, shallow: z.array(commit) });
export type Shipment = z.output<typeof shipment>;

const answer = z.object({ allowed: boolean, reason: optionalString, shipment: shipment.optional() });
export type Answer = z.output<typeof answer>;

export const order = z.discriminatedUnion("type", [
  z.object({ type: z.literal("start"), assignment }),
  z.object({ type: z.literal("steer"), lease: token, steer }),
  z.object({ type: z.literal("answer"), lease: token, ask: number, answer }),
  z.object({ type: z.literal("overBudget"), lease: token, reason: string }),
  /** The host has restarted, and has forgotten what it was asked. */
  z.object({ type: z.literal("askAgain"), lease: token }),
  z.object({ type: z.literal("stop"), lease: token }),
  /** The host's worktree is gone, so the conversation's checkout can go too. */
  z.object({ type: z.literal("tidy"), conversation: token }),
]);
export type Order = z.output<typeof order>;

const action = z.object({
  kind: z.enum(["edit", "shell", "network", "tool", "agent"]),
  subject: string,
  description: string,
  diff: optionalString,
  guarded: optionalBoolean,
  sandboxed: z.enum(["read", "write"]).optional(),
  targets: z.array(string).optional(),
});

const ask = z.discriminatedUnion("for", [
  z.object({ for: z.literal("action"), action, ceiling: mode }),
  /** Its agent acts without asking, so the journal must show a side effect before it starts. */
  z.object({ for: z.literal("effects") }),
  /** `has`: commits whose history needn't be sent. */
  z.object({ for: z.literal("commit"), has: z.array(commit) }),
]);
export type Ask = z.output<typeof ask>;

const spent = {
  input: optionalNumber,
  output: optionalNumber,
  usd: optionalNumber,
  estimated: optionalBoolean,
  unpriced: optionalString,
};

const ending = z.object({
  type: z.literal("ended"),
  output: optionalString,
  error: optionalString,
  /** The worker ended it, for no fault of the task's. */
  cutOff: optionalBoolean,
  /** The last commit of what it changed. Its bundle is in the object store. */
  commit: commit.optional(),
  /** Names the files in its checkout that no commit carries. */
  unsent: optionalString,
});
export type Ending = z.output<typeof ending>;

const workerEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("began") }),
  z.object({ type: z.literal("steerable"), steerable: boolean }),
  z.object({ type: z.enum(["text", "thinking"]), text: string }),
  /** A retry's wait is a span, since two machines' clocks may differ. */
  z.object({ type: z.literal("notice"), text: string, retry: z.object({ reason: string, ms: number }).optional() }),
  z.object({ type: z.literal("tool"), call: string, name: string, input: z.unknown().optional() }),
  z.object({ type: z.literal("tool.ended"), call: string, ok: boolean, text: string, diff: optionalString }),
  z.object({ type: z.literal("usage"), spent: z.object(spent) }),
  z.object({
    type: z.literal("model.call"),
    call: z.object({
      provider: string,
      model: string,
      ms: number,
      ...spent,
      cacheRead: number.optional(),
      cacheWrite: number.optional(),
      finish: string.optional(),
      failed: string.optional(),
      retracts: z.object({ text: number, thinking: number }).optional(),
    }),
  }),
  z.object({ type: z.literal("receipt"), steer: string, receipt: z.enum(["read", "delivered"]) }),
  z.object({ type: z.literal("ask"), id: number, ask }),
  ending,
]);
export type WorkerEvent = z.output<typeof workerEvent>;

/** `from` counts the lease's events before these, so that none is applied twice. */
export const report = z.object({ turn: string, lease: token, from: number, happenings: z.array(workerEvent) });
export type Report = z.output<typeof report>;

export const beat = z.object({
  id: token,
  name: string,
  pool: token,
  concurrency: number,
  permissions: mode,
  workdir: string,
  agents: names,
  state: z.enum(["ready", "draining", "left"]),
  leases: z.array(offer.extend({ lease: token })),
});
export type Beat = z.output<typeof beat>;

export const inquiry = z.discriminatedUnion("about", [
  z.object({ about: z.literal("probe"), agent: string, start: boolean }),
  z.object({ about: z.literal("menus"), seat: context }),
]);
export type Inquiry = z.output<typeof inquiry>;
