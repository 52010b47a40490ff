// An agent type is a prompt and a mode. It has no backend of its own, and runs on another agent's.
import type { AgentConfig } from "../../protocol/config.ts";
import type { Mode } from "../../protocol/enums.ts";
import type { FileTraits } from "../core/session/backend.ts";
import type { Setup } from "../core/session/services.ts";
import { narrower } from "../core/state/modes.ts";

export interface AgentType extends FileTraits {
  name: string;
  description?: string;
  systemPrompt?: string;
  /** The widest mode that its tasks get. */
  permissions?: Mode;
  /** What it asks for in a workflow, if that isn't `permissions`. */
  requests?: Mode;
  /** A model, or the agent whose backend to run on. */
  model?: string;
  tools?: string[];
  mcps?: string[];
  timeout?: number;
  enabled?: boolean;
  /** Its file was written for another tool. */
  foreign?: boolean;
  /** Another name for it, unless an agent has that. */
  alias?: string;
}

const SHIPPED_PREFIX = "rookery.";

const SHIPPED_TYPES: AgentType[] = [
  {
    name: "explorer",
    description: "Read-only. Finds files, symbols and facts in the project, and reports where they are.",
    permissions: "read-only",
    systemPrompt:
      "You find things in a codebase. Search widely first, by several names and spellings, then read only what matters. Report facts, each with its path and line, and say where you looked and found nothing. Don't judge the code or propose changes unless you are asked to.",
  },
  {
    name: "reviewer",
    description: "Read-only. Reviews code or a diff, and reports faults with evidence, worst first.",
    permissions: "read-only",
    systemPrompt:
      "You review code. Read each change together with its callers and tests before you judge it. Report a finding only if you can name the input or sequence that goes wrong; give its path and line, the harm, and the smallest fix. Put the worst first, leave matters of taste out, and say so if you found nothing.",
  },
  {
    name: "planner",
    description: "Read-only. Turns a goal into ordered steps, with the files that each touches.",
    permissions: "read-only",
    systemPrompt:
      "You plan changes that someone else will make. Read the code that the goal touches, and build on what is already there. Give ordered steps, each with its files and a way to tell that it is done. Say which steps can run side by side, what you assumed, and what is most likely to go wrong.",
  },
  {
    name: "verifier",
    description: "Read-only. Checks a claim or a finished piece of work against the evidence.",
    permissions: "read-only",
    systemPrompt:
      "You check claims. Take nothing on the claimant's word: open the sources yourself, and look for what would prove each claim wrong. For each, say whether it is confirmed, refuted or could not be checked, and quote the evidence with its path and line.",
  },
  {
    name: "writer",
    description: "Read-only. Turns findings or notes into one clear text, which is its reply.",
    permissions: "read-only",
    systemPrompt:
      "You write up the material that you are given, and your reply is the finished text. Lead with what the reader must know or do. Merge what is said twice, keep paths, lines and figures exact, and point out where sources disagree. Add no fact that the material or the project doesn't hold.",
  },
  {
    name: "builder",
    description: "Makes a change in the project, as far as its mode allows, and checks it.",
    requests: "full",
    systemPrompt:
      "You make changes to a codebase. Read the code around a change first and follow its style. Change only what the task needs: others may be at work in the same directory. Run the checks that cover your change if you can. End with the files that you changed, what you ran and how it went, and what is left.",
  },
];

/**
 * Another tool's `reviewer` was written with no thought of the presets, and may lack the tools or the reply that they
 * need. So a shipped type that such a file replaces stays on the roster, under a longer name.
 */
export function withShipped(types: AgentType[]): AgentType[] {
  const replaced = SHIPPED_TYPES.filter(({ name }) => types.findLast((type) => type.name === name)?.foreign);
  return [...SHIPPED_TYPES, ...types, ...replaced.map((type) => ({ ...type, name: `${SHIPPED_PREFIX}${type.name}` }))];
}

/** The name by which a preset finds a type. */
export function nameForPreset({ agents }: Setup, name: string): string {
  return agents.get(name)?.file && agents.has(SHIPPED_PREFIX + name) ? SHIPPED_PREFIX + name : name;
}

export function configOfType({ name, description, ...type }: AgentType, base: AgentConfig): AgentConfig {
  const entry = {
    ...base,
    name,
    description,
    model: type.model ?? base.model,
    systemPrompt: [base.systemPrompt, type.systemPrompt].filter(Boolean).join("\n\n") || undefined,
    permissions: type.permissions ? narrower(type.permissions, base.permissions) : base.permissions,
    mcps: type.mcps ?? base.mcps,
    timeout: type.timeout ?? base.timeout,
    enabled: type.enabled === false ? false : base.enabled,
    // Another agent would not be held to its rules.
    fallback: type.rules || type.maxSteps ? undefined : base.fallback,
  };
  if ((entry.kind !== "builtin" && entry.kind !== "remote") || !type.tools) return entry;
  return { ...entry, tools: type.tools.filter((tool) => entry.tools?.includes(tool) ?? true) };
}
