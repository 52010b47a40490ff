// One agent file, in any tool's format: Markdown whose body is the prompt, or Codex's TOML.
import { parse } from "node:path";
import * as z from "zod";
import { mode, optionalString, positive, shortName, string, timeLimit } from "../../../protocol/common.ts";
import { isRecord } from "../../../protocol/objects.ts";
import { checkKeys, lineOfKey, readFrontmatter } from "../../config/frontmatter.ts";
import { readToml } from "../../config/toml.ts";
import { modeForTools } from "../../config/tool-aliases.ts";
import type { AgentType } from "../agent-types.ts";
import { limitKeys, limitsOf, names, yesOrNo } from "./limits.ts";

const count = z.coerce.number().pipe(positive).optional();
const anything = z.unknown().optional();

const ownKeys = z.object({
  ...limitKeys,
  permissions: mode.optional(),
  name: shortName.optional(),
  description: optionalString,
  model: optionalString,
  mcps: names.optional(),
  timeout: timeLimit.optional(),
  isolation: z.enum(["worktree", "none"]).optional(),
  maxTurns: count,
  hooks: anything,
  skills: anything,
  disable: yesOrNo.optional(),
  disabled: yesOrNo.optional(),
  /** Carina's `primary` or `subagent`. It is listed so that it isn't taken for a typo of `model`. */
  mode: z.enum(["primary", "subagent", "all"], { error: "is not the permission mode. Use `permissions`." }).optional(),
});

const foreignKeys = ownKeys.extend({
  permissions: limitKeys.permissions,
  name: optionalString,
  description: anything,
  model: anything,
  mode: anything,
  color: anything,
  kind: anything,
  steps: count,
  maxSteps: count,
  timeout_mins: z.number().positive().max(30_000).optional(),
  developer_instructions: optionalString,
});
type Head = z.output<typeof foreignKeys>;

/** "Code Reviewer" is `Code-Reviewer`. */
export const asName = (title: string) =>
  title
    .match(/[A-Za-z0-9][\w.-]*/g)
    ?.join("-")
    .slice(0, 64);

/** Hooks that can stop a call. Rookery runs no hooks, so such a limit would be lost. */
const GUARDS = ["PreToolUse", "PermissionRequest", "BeforeTool"];

function refusalOf({ hooks, kind }: Head): [key: string, cause: string] | undefined {
  const guard = GUARDS.find((name) => JSON.stringify(hooks ?? "").includes(name));
  if (guard) return ["hooks", `its ${guard} hook guards its calls, and Rookery runs no hooks.`];
  return kind === "remote" ? ["kind", "it is a remote agent, which only Gemini can reach."] : undefined;
}

function toType(file: string, text: string, head: Head, body: string, foreign: boolean): AgentType {
  const name = asName(head.name ?? "") ?? asName(parse(file).name);
  if (!name) throw new Error(`${file}:1: the file's name can't be an agent's. Give a \`name\` in the frontmatter.`);
  const { tools, rules, permissions } = limitsOf(head);
  const skills = names.safeParse(head.skills ?? []).data ?? [];
  const refusal = refusalOf(head);
  const servers = [head.mcp_servers].flat().flatMap((each) => (isRecord(each) ? Object.keys(each) : []));
  return {
    name,
    file,
    foreign,
    description: string.safeParse(head.description).data?.trim(),
    systemPrompt: skills.length ? `${body}\n\nBefore you start, read these skills: ${skills.join(", ")}.` : body,
    model: typeof head.model === "string" && head.model !== "inherit" ? head.model : undefined,
    tools: tools && skills.length ? [...new Set([...tools, "skill"])] : tools,
    rules,
    permissions,
    // In the other tools, an agent that lists no tools has them all.
    needs: tools ? modeForTools(tools) : foreign ? "full" : undefined,
    mcps: head.mcps,
    timeout: head.timeout ?? (head.timeout_mins && head.timeout_mins * 60),
    isolation: head.isolation === "worktree" ? "worktree" : undefined,
    maxSteps: head.maxTurns ?? head.steps ?? head.maxSteps,
    enabled: !(head.disable || head.disabled),
    refusal: refusal && `${file}:${lineOfKey(text, refusal[0])}: ${refusal[1]}`,
    notes: [
      ...(head.hooks && !refusal ? ["Its hooks are not run."] : []),
      ...(servers.length ? [`It has the MCP servers ${servers.join(", ")} only if the config does.`] : []),
    ],
  };
}

export function parseOwnAgent(text: string, file: string): AgentType {
  if (/\.toml$/i.test(file)) return parseForeignAgent(text, file);
  const { head, body } = readFrontmatter(file, text, ownKeys);
  return toType(file, text, head, body, false);
}

export function parseForeignAgent(text: string, file: string): AgentType {
  if (/\.toml$/i.test(file)) {
    const head = readToml(file, text, foreignKeys);
    if (!head.developer_instructions) throw new Error(`${file}:1: it needs \`developer_instructions\`.`);
    return toType(file, text, head, head.developer_instructions.trim(), true);
  }
  const { head, body } = readFrontmatter(file, text, foreignKeys, { foreign: true });
  return toType(file, text, head, body, true);
}

/** An agent that is one entry of another tool's config file. */
export const parseAgentEntry = (file: string, entry: unknown, prompt: string): AgentType =>
  toType(file, "", checkKeys(file, "", entry, foreignKeys, { foreign: true }), prompt, true);
