// Agent types that users write: frontmatter, and a body that is the prompt.

import { readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import * as z from "zod";
import { mode, optionalString, shortName, string, timeLimit } from "../../protocol/common.ts";
import type { Mode } from "../../protocol/enums.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Home } from "../../records/home.ts";
import { readFrontmatter } from "../config/frontmatter.ts";
import { ownToolNames } from "../config/tool-aliases.ts";
import type { Trust } from "../config/trust.ts";
import { readUserFile } from "../lib/files.ts";
import type { AgentType } from "./agent-types.ts";

const PROFILES: Record<string, Mode> = {
  "read-only": "read-only",
  sandboxed: "read-only",
  "enterprise-restricted": "ask",
  "safe-edit": "edit",
  "ci-runner": "edit",
  "full-workspace": "full",
  "trusted-local": "full",
};

const names = z
  .union([z.array(string), string.transform((list) => list.split(/[\s,]+/).filter(Boolean))], {
    error: "must be a list of names",
  })
  .optional();

const frontmatter = z.object({
  name: shortName.optional(),
  description: optionalString,
  permissions: mode.optional(),
  profile: z.enum(Object.keys(PROFILES)).optional(),
  model: optionalString,
  tools: names,
  tool_names: names,
  mcps: names,
  timeout: timeLimit.optional(),
  /** Carina's `primary` or `subagent`. It is listed so that it isn't taken for a typo of `model`. */
  mode: z.enum(["primary", "subagent", "all"], { error: "is not the permission mode. Use `permissions`." }).optional(),
});

function parseAgent(file: string, content: string, unstated: Mode | undefined): AgentType {
  const { head, body } = readFrontmatter(file, content, frontmatter);
  const name = head.name ?? basename(file, ".md");
  if (!shortName.safeParse(name).success)
    throw new Error(`${file}:1: the file's name can't be an agent's. Give a \`name\` in the frontmatter.`);
  const tools = head.tools ?? (head.tool_names?.length ? head.tool_names : undefined);
  return {
    name,
    description: head.description,
    systemPrompt: body,
    permissions: head.permissions ?? PROFILES[head.profile ?? ""] ?? unstated,
    model: head.model === "inherit" ? undefined : head.model,
    tools: tools && ownToolNames(tools),
    mcps: head.mcps,
    timeout: head.timeout,
  };
}

function markdownIn(folder: string): string[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  const files = readdirSync(folder).filter((name) => /^[^.].*\.md$/.test(name) && name !== "README.md");
  return files.sort().map((name) => join(folder, name));
}

/** A later type replaces an earlier one with the same name. An invalid file is skipped, with a notice. */
export function loadMarkdownAgents(home: Home, trust: Trust, workdir: string | undefined, notices: string[]) {
  const own = [join(homedir(), ".carina", "agents"), home.file("agents")];
  const project = workdir ? [join(workdir, ".carina", "agents"), join(workdir, ".rookery", "agents")] : [];
  return [...new Set([...own, ...project])].flatMap((folder) =>
    markdownIn(folder).flatMap((file) => {
      try {
        const content = readUserFile(file);
        if (content === undefined) return [];
        // An agent of Carina's that names no profile is read-only there.
        const unstated = folder.endsWith(join(".carina", "agents")) ? "read-only" : undefined;
        if (own.includes(folder) || trust.covers(file, content)) return [parseAgent(file, content, unstated)];
        notices.push(`${file} is not in effect. Read it, then run \`rookery trust\`.`);
      } catch (error) {
        notices.push(`An agent was left out. ${messageOf(error)}`);
      }
      return [];
    }),
  );
}
