import * as z from "zod";
import { mode, optionalBoolean, optionalString, pool, positive, shortName, string, timeLimit } from "./common.ts";

const names = z.array(string);
const patterns = z.array(string.regex(/\S/, "A pattern can't be empty.")).optional();
const hosts = z.array(string.regex(/^[^\s/]+$/, 'Write a host, such as "example.com", with no scheme or path.'));
const rules = z.strictObject({ commands: patterns, hosts: hosts.optional(), paths: patterns, tools: patterns });

export const DEFAULT_LIMITS = {
  concurrency: 16,
  vendorConcurrency: 4,
  tasksPerRun: 1000,
  depth: 4,
  fanOut: 4096,
  messageBytes: 16 * 1024 * 1024,
  wakeUps: 50,
  toolCalls: 1000,
  repeatedCalls: 3,
  scriptSeconds: 5,
  scriptMegabytes: 128,
  scriptWorkerSeconds: 600,
  subscriptions: 256,
  agentStartSeconds: 60,
  agentIdleSeconds: 600,
  stallSeconds: 300,
  hangSeconds: 1800,
};
export type Limits = typeof DEFAULT_LIMITS;

const limits = z.strictObject(
  Object.fromEntries(Object.keys(DEFAULT_LIMITS).map((name) => [name, positive.optional()])) as {
    [Name in keyof Limits]: z.ZodOptional<typeof positive>;
  },
);

const provider = z.strictObject({
  api: z.enum(["anthropic", "openai", "google", "openai-compatible"]).optional(),
  baseUrl: z.url({ protocol: /^https?$/ }).optional(),
  apiKeyEnv: optionalString,
  /** Tokens that its models take; the conversation is compacted before it gets there. */
  contextWindow: positive.optional(),
  /** How long a model may send nothing before it is asked again. The default is 600, and no limit at a local address. */
  timeoutSeconds: z.number().positive().max(86_400).optional(),
});
export type ProviderConfig = z.output<typeof provider>;

export const MODEL_ROLES = ["default", "judge", "workflow", "research"] as const;

const perMillionTokens = z.number().nonnegative();
const models = z.strictObject({
  default: optionalString,
  judge: optionalString,
  workflow: optionalString,
  research: optionalString,
  aliases: z.record(string, string).optional(),
  prices: z
    .record(
      string,
      z.strictObject({
        input: perMillionTokens,
        output: perMillionTokens,
        cacheRead: perMillionTokens.optional(),
        cacheWrite: perMillionTokens.optional(),
      }),
    )
    .optional(),
});

/** What a `function` agent is called with. */
export interface FunctionCall {
  readonly prompt: string;
  readonly workdir: string;
  readonly signal: AbortSignal;
  /** Streams part of the reply to whoever watches. The returned text is still the output. */
  readonly stream: (text: string) => void;
  /** Does `work`, and shows it to whoever watches as a call of the tool `name`. */
  readonly step: <Value>(name: string, input: unknown, work: () => Promise<Value>) => Promise<Value>;
}
export type AgentFunction = (call: FunctionCall) => string | Promise<string>;

/** A function that flows can name. What it returns must be JSON. */
export type FlowFunction = (params: Record<string, unknown>, call: Pick<FunctionCall, "workdir" | "signal">) => unknown;

const callable = <Type>() =>
  z.custom<Type>((value) => typeof value === "function", "must be a function, given to createHost");

const row = {
  name: shortName,
  description: optionalString,
  enabled: optionalBoolean,
  readOnly: optionalBoolean,
  /** The widest mode that its tasks get. */
  permissions: mode.optional(),
  model: optionalString,
  systemPrompt: optionalString,
  timeout: timeLimit.optional(),
  concurrency: positive.optional(),
  mcps: names.optional(),
  /** The agent that takes its unstarted tasks while its quota is spent. */
  fallback: optionalString,
  /** It runs on a worker of this pool, as that worker's agent of the same name. */
  pool: pool.optional(),
};

const program = {
  command: string.min(1),
  args: names.optional(),
  env: z.record(string, string).optional(),
  /** Secrets in the environment that this program may see. */
  passEnv: names.optional(),
};

/** A config file may also have other clients' forms. `${VARIABLE}` is filled in from the environment. */
export const mcpServerConfig = z
  .strictObject({
    ...program,
    type: z.enum(["stdio", "http", "streamable-http", "sse"]).optional(),
    command: program.command.optional(),
    cwd: optionalString,
    envFile: optionalString,
    url: optionalString,
    headers: z.record(string, string).optional(),
    /** For a server that doesn't register its clients by itself. */
    oauth: z
      .strictObject({
        clientId: optionalString,
        clientSecret: optionalString,
        scope: optionalString,
        redirectUri: z.url().optional(),
      })
      .optional(),
    timeout: timeLimit.optional(),
    disabled: optionalBoolean,
    includeTools: names.optional(),
    excludeTools: names.optional(),
  })
  .refine(({ command, url }) => (command === undefined) !== (url === undefined), 'needs either "command" or "url"');
export type McpServerConfig = z.output<typeof mcpServerConfig>;

export const presetName = z.enum(["claude", "codex", "gemini", "opencode", "qwen"]);
export type PresetName = z.output<typeof presetName>;

const pattern = string.refine((source) => {
  try {
    return new RegExp(source);
  } catch {
    return false;
  }
}, "is not a regular expression");

const ownPaths = z.array(string.regex(/^~?\//, "must start with / or ~/")).optional();
/** What an agent needs beyond its workspace. A path in `write` that ends in a slash is made if it is missing. */
const sandboxNeeds = z.strictObject({ hosts: names.optional(), read: ownPaths, write: ownPaths });
export type SandboxNeeds = z.output<typeof sandboxNeeds>;
/** Below `full`, its whole process runs in the sandbox. */
const sandbox = z.union([z.boolean(), sandboxNeeds]).optional();

const agentRow = z.discriminatedUnion("kind", [
  z.strictObject({ ...row, kind: z.literal("builtin"), tools: names.optional() }),
  z.strictObject({
    ...row,
    ...program,
    kind: z.literal("acp"),
    sandbox,
    /** What the token counts in its replies cover. ACP says the session; some agents give the turn. */
    usage: z.enum(["session", "turn"]).optional(),
    /** Whose agent it is, where the command's name doesn't tell. */
    preset: presetName.optional(),
  }),
  z.strictObject({
    ...row,
    ...program,
    kind: z.literal("cli"),
    sandbox,
    /** In place of `args` from the second turn on. They make the agent stateful. */
    resumeArgs: names.optional(),
    outputPattern: pattern.optional(),
    sessionIdPattern: pattern.optional(),
  }),
  z.strictObject({
    ...row,
    kind: z.literal("function"),
    run: callable<AgentFunction>(),
  }),
  z.strictObject({
    ...row,
    kind: z.literal("remote").optional().default("remote"),
    tools: names.optional(),
    pool: z.string({ error: 'is required of a row with no "kind"' }).pipe(pool),
  }),
]);
export type AgentConfig = z.output<typeof agentRow>;

const isNatsUrl = (url: string) => /^(nats|tls):\/\/[^/]/.test(url.trim()) && URL.canParse(url);

export const clusterSettings = z.strictObject({
  nats: string.refine((urls) => urls.split(",").every(isNatsUrl), "must be nats://HOST:PORT or tls://HOST:PORT"),
  /** Paths of files, relative to the home. */
  creds: optionalString,
  tls: z.strictObject({ ca: optionalString, cert: optionalString, key: optionalString }).optional(),
});
export type ClusterSettings = z.output<typeof clusterSettings>;

export const configFile = z.strictObject({
  $schema: optionalString,
  providers: z.record(string, provider).optional(),
  models: models.optional(),
  defaultAgent: optionalString,
  agents: z.array(agentRow).optional(),
  /** Each entry is checked by itself, so that a bad one costs no more than that server. */
  mcpServers: z.record(string, z.unknown()).optional(),
  /** In place of the search of a model's provider. */
  webSearch: z
    .strictObject({
      service: z.enum(["brave", "tavily", "searxng"]),
      baseUrl: z.url({ protocol: /^https?$/ }).optional(),
      apiKeyEnv: optionalString,
    })
    .refine(({ service, baseUrl }) => service !== "searxng" || baseUrl, 'searxng needs a "baseUrl"')
    .optional(),
  functions: z
    .record(
      string,
      z.union([callable<FlowFunction>(), z.strictObject({ run: callable<FlowFunction>(), readOnly: optionalBoolean })]),
    )
    .optional(),
  limits: limits.optional(),
  /** Read from the home's config alone, when the host starts. */
  cluster: clusterSettings.optional(),
  /** What needs no approval in `ask` and `edit`. `paths` may be read, and `edits` may be changed. */
  allow: rules.extend({ edits: patterns }).optional(),
  /** What is refused in every mode. */
  deny: rules.optional(),
  /** Called when something needs the user, or a run or a campaign ends. */
  notify: z
    .strictObject({ command: names.min(1).optional(), url: z.url({ protocol: /^https?$/ }).optional() })
    .optional(),
  /** A shell command that must pass on the merged files before `rookery merge` lands a change. */
  mergeCheck: string.trim().min(1).optional(),
  /** A shell command that is run in each new worktree, before its task starts. */
  worktreeSetup: optionalString,
  /** Secrets in the environment that the shell tool may see. */
  passEnv: names.optional(),
});
export type ConfigFile = z.output<typeof configFile>;

/** All config files merged, with the defaults filled in. */
export type Config = Omit<ConfigFile, "limits" | "mcpServers"> & {
  limits: Limits;
  mcpServers?: Record<string, McpServerConfig>;
};
