import * as z from "zod";
import {
  address,
  boolean,
  handle,
  method,
  number,
  optionalBoolean,
  optionalString,
  positive,
  string,
} from "../common.ts";
import { instanceView } from "../views.ts";

const checkpointRow = z.object({
  id: string,
  when: z.enum(["before", "step", "after", "rewind"]).describe("`rewind` is the state just before a rewind."),
  at_ms: number,
  agent: string,
  summary: string.describe("What was asked, done or answered."),
  files: z.array(string).describe("The first 200 that changed since the turn's previous checkpoint."),
  file_count: number,
  undone: boolean.describe("The conversation no longer passes through it."),
  problem: optionalString.describe("Why it has no files."),
});
export type CheckpointRow = z.output<typeof checkpointRow>;

const conversation = z
  .enum(["whole", "native", "brief"])
  .describe("How the agent gets the conversation. `native` is its own fork where it has one, and else a brief.");

const rewindPlan = z.object({
  checkpoint: string,
  summary: string,
  turns_undone: number,
  conversation,
  files: z.array(z.object({ path: string, change: z.enum(["restore", "delete"]) })),
  kept: z.array(z.object({ path: string, reason: string })).describe("Files that are left alone."),
  not_undone: z.array(string).describe("What a rewind can't take back, in words."),
  plan: string.describe("Names this set of changes."),
  undo: optionalString.describe("Once it is done: the checkpoint to rewind to, to undo it."),
});
export type RewindPlan = z.output<typeof rewindPlan>;

export const rewindMethods = {
  "subagents.instance.checkpoints": method(
    "The points that an instance can go back to, oldest first: the latest `limit` of `total`.",
    { ...address, limit: positive.default(100) },
    { checkpoints: z.array(checkpointRow), total: number },
  ),
  "subagents.instance.rewind": method(
    "Takes an instance's conversation and its own file changes back, by default to before its last turn. `dry_run` only says what would change. With `plan`, it is refused unless that is still so. An instance that has work is refused, unless `stop` cancels that first.",
    { ...address, to: optionalString, dry_run: optionalBoolean, plan: optionalString, stop: optionalBoolean },
    rewindPlan.shape,
  ),
  "subagents.instance.fork": method(
    "Makes a new instance from a checkpoint, by default from now. Its first turn starts a worktree with the files as they were.",
    { ...address, into: z.object({ agent: string, handle: handle.optional() }), at: optionalString },
    { instance: instanceView, conversation, notices: z.array(string) },
  ),
};
