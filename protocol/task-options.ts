// A task's options. They are journaled, so add to them, but never change what one means.
import * as z from "zod";
import { boolean, message, number, pool, string, timeLimit } from "./common.ts";
import { mcpServerConfig } from "./config.ts";

const keptSchemas = new Set<z.ZodType>();

/** An option that stays with the instance: a follow-up that doesn't give it has it too. */
function kept<Schema extends z.ZodType>(schema: Schema): Schema {
  const own = schema.clone(undefined, { parent: true });
  keptSchemas.add(own);
  return own;
}

const names = z.array(string).optional();

/** A spawn, a DAG node and a step can give these. Models read the descriptions. */
export const spawnOptions = {
  model: kept(string.optional().describe("A model, or a roster agent to run on.")),
  isolation: kept(
    z.literal("worktree").optional().describe("Works on a git branch of its own. Use it for edits made in parallel."),
  ),
  from: kept(string.min(1).optional().describe("A git ref for its worktree to start from. It implies isolation.")),
  pool: kept(
    pool.optional().describe("Run it on another machine, on a worker of this pool. Only if the user names one."),
  ),
  timeout: timeLimit.optional().describe("Seconds of work before it is stopped."),
};

/** A DAG node and a step can also give these. */
export const nodeOptions = {
  mcps: kept(names.describe("The MCP servers that it may use.")),
  schema: z.record(string, z.unknown()).optional().describe("A JSON Schema that the reply must fit."),
  check: message.optional().describe("A shell command that must exit 0 afterwards, such as the tests."),
  verify: boolean.optional().describe("A model judges whether the task was accomplished."),
};

export const taskOptions = z.object({
  ...spawnOptions,
  ...nodeOptions,
  /** The user named the model, so no other may stand in for it. */
  exactModel: kept(boolean.optional()),
  /** Servers beside the config's. Give a secret as `${VARIABLE}`. */
  mcpServers: kept(z.record(string, mcpServerConfig).optional()),
  /** If its worker has no agent of this name, the default one will do. */
  anyAgent: kept(boolean.optional()),
  /** It works in the worktree of this earlier task. */
  continues: string.optional(),
  /** Files sent with the prompt. */
  media: names,
  /** Records passed to it, which it may read. */
  readable: kept(names),
  /** A builtin agent edits nothing but these files and folders of the workdir. */
  writable: kept(names),
  /** Added to the agent's own. */
  systemPrompt: kept(string.optional()),
  /** A builtin agent gets no tool but these. */
  tools: kept(names),
  /** An effort tier, in place of the session's. */
  effort: kept(string.optional()),
  maxToolCalls: kept(number.optional()),
  /** It researches. Tasks of one `tree` are told of each other, and a `leaf` starts no work. */
  research: kept(z.object({ tree: string.optional(), leaf: boolean }).optional()),
  /** For a builtin agent's model calls. */
  sampling: kept(z.object({ temperature: number, maxOutputTokens: number }).partial().optional()),
  /** A reply that fails `schema`, `check` or `verify` makes the task an `exception`, for its starter to decide on. */
  adjudicate: boolean.optional(),
  /** Set for a step, which may publish on any channel of its run and read these. */
  channels: names,
});
export type TaskOptions = z.output<typeof taskOptions>;

const KEPT = taskOptions.keyof().options.filter((name) => keptSchemas.has(taskOptions.shape[name]));

/** The options of a follow-up: those that it gives, over those that its instance keeps. */
export function inheritOptions(earlier: TaskOptions | undefined, given: TaskOptions | undefined) {
  if (!earlier) return given;
  const options: TaskOptions = { ...given };
  for (const name of KEPT)
    if (options[name] === undefined && earlier[name] !== undefined) Object.assign(options, { [name]: earlier[name] });
  if (options.model !== earlier.model) options.exactModel = given?.exactModel;
  return options;
}
