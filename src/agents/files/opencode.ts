// The agents that OpenCode keeps under `agent` in its config file.
import { dirname, resolve } from "node:path";
import { messageOf } from "../../../protocol/errors.ts";
import { isRecord } from "../../../protocol/objects.ts";
import { parseJsonDocument } from "../../config/document.ts";
import { openCodeConfigs, type Place, userFolder, userHome } from "../../config/locations.ts";
import { SetupFiles } from "../../config/setup-files.ts";
import { narrower } from "../../core/state/modes.ts";
import { isInside, readUserFile, realPath } from "../../lib/files.ts";
import type { AgentType } from "../agent-types.ts";
import { parseAgentEntry } from "./parse.ts";

const asTable = (permission: unknown) => (typeof permission === "string" ? { "*": permission } : permission);

/** The file's own `permission` and `tools` hold for each agent, where it doesn't say otherwise. */
function under(common: unknown, own: unknown): unknown {
  if (!isRecord(common) || !isRecord(own)) return own ?? common;
  return { ...Object.fromEntries(Object.entries(common).filter(([key]) => !(key in own))), ...own };
}

function parse(text: string, file: string) {
  const { value, locate } = parseJsonDocument(file, text);
  // The parser's objects have no prototype, which the checks of a file's keys expect.
  const config = isRecord(value) ? structuredClone(value) : {};
  return Object.entries(isRecord(config.agent) ? config.agent : {}).map(([name, given]) => {
    const entry = isRecord(given) ? given : {};
    const permission = under(asTable(config.permission), asTable(entry.permission));
    const head = { ...entry, name, permission, tools: under(config.tools, entry.tools) };
    return { name, head, prompt: typeof entry.prompt === "string" ? entry.prompt : "", at: locate(["agent", name]) };
  });
}

/** A prompt's file needs no trust, so a project's must be one of the project's own. */
function withFiles(prompt: string, config: string, place: Place, root: string | undefined): string {
  return prompt.replace(/\{file:([^}]+)\}/g, (_, name: string) => {
    const path = realPath(resolve(dirname(config), name.replace(/^~(?=\/)/, userHome(place.env))));
    if (root && (!isInside(root, path) || /\/(\.git\/|\.env[^/]*$)/.test(path.slice(root.length))))
      throw new Error("a project's prompt can bring in only the project's own files.");
    const text = readUserFile(path);
    if (text === undefined) throw new Error(`there is no file ${path}.`);
    return text.replace(/\r\n?/g, "\n").trim();
  });
}

/** An entry adds its limits to those of the agent that it names. */
function merged(earlier: AgentType, entry: AgentType): AgentType {
  const rules = [...(earlier.rules ?? []), ...(entry.rules ?? [])];
  return {
    ...earlier,
    systemPrompt: entry.systemPrompt || earlier.systemPrompt,
    description: entry.description ?? earlier.description,
    model: entry.model ?? earlier.model,
    maxSteps: entry.maxSteps ?? earlier.maxSteps,
    rules: rules.length ? rules : undefined,
    permissions: entry.permissions ? narrower(entry.permissions, earlier.permissions) : earlier.permissions,
    enabled: earlier.enabled && entry.enabled,
    refusal: earlier.refusal ?? entry.refusal,
  };
}

/** `types` are those of OpenCode's agent files, the user's and the project's. */
export function withConfigAgents(types: AgentType[], place: Place, files: SetupFiles): AgentType[] {
  const byName = new Map(types.map((type) => [type.name, type]));
  for (const { path, inProject } of openCodeConfigs(place.workdir, userFolder("opencode", place))) {
    const entries = files.read(path, "agent", { needsTrust: inProject }, parse);
    for (const { name } of entries ? [] : (new SetupFiles().read(path, "agent", {}, parse) ?? [])) {
      const earlier = byName.get(name);
      if (earlier) byName.set(name, { ...earlier, refusal: `${path} may limit it, and waits for \`rookery trust\`.` });
    }
    for (const { name, head, prompt, at } of entries ?? []) {
      const earlier = byName.get(name);
      // Without these it only adjusts one of OpenCode's own, such as `build`.
      if (!earlier && !prompt && !("description" in head)) continue;
      try {
        const entry = parseAgentEntry(
          path,
          head,
          withFiles(prompt, path, place, inProject ? place.workdir : undefined),
        );
        byName.set(name, earlier ? merged(earlier, entry) : entry);
      } catch (error) {
        const cause = `${at}: the agent "${name}": ${messageOf(error).replace(`${path}:1: `, "")}`;
        files.skip(path, "agent", cause);
        if (earlier) byName.set(name, { ...earlier, refusal: cause });
      }
    }
  }
  return [...byName.values()];
}
