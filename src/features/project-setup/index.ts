// What a project has set up for coding agents: skills, command files, and the limits in agent files.
import { dirname } from "node:path";
import { oneLine } from "../../../protocol/format/text.ts";
import { isRecord } from "../../../protocol/objects.ts";
import { readInstructions, workedOn } from "../../agents/builtin/instructions.ts";
import { SetupFiles } from "../../config/setup-files.ts";
import type { BoundTool } from "../../core/session/backend.ts";
import type { PromptCommand } from "../../core/session/hooks.ts";
import type { Session } from "../../core/session/session.ts";
import type { RunningTurn } from "../../core/turn/turn.ts";
import { placeOf } from "../../server/methods/system.ts";
import type { Feature } from "../feature.ts";
import { skillToolsFor } from "./skill-tool.ts";
import { promptOf, readCommands, readSkills } from "./skills.ts";
import { withRules } from "./tool-rules.ts";

function promptCommands({ services, state, env }: Session): [string, PromptCommand][] {
  const place = { home: services.home.root, workdir: state.workdir, env };
  const skills = readSkills(place);
  return [...new Map([...readCommands(place), ...skills])]
    .filter(([, { forUser }]) => forUser)
    .map(([name, skill]) => {
      const where = skills.has(name) ? `\n\nThis is the skill "${name}". Its files are in ${dirname(skill.file)}.` : "";
      const expand = (args: string) => promptOf(skill, args) + where;
      return [name, { usage: skill.hint, summary: oneLine(skill.description), expand }];
    });
}

function notingFolders(turn: RunningTurn, tool: BoundTool): BoundTool {
  return {
    ...tool,
    call(input, waitSignal) {
      if (isRecord(input) && typeof input.path === "string") workedOn(turn, input.path);
      return tool.call(input, waitSignal);
    },
  };
}

export const projectSetup: Feature = {
  methods: {
    "setup.files"(params, request) {
      const { setup, workdir, env } = placeOf(params, request);
      const place = { home: request.host.services.home.root, workdir, env };
      const files = new SetupFiles();
      readInstructions(place, [], files);
      readSkills(place, files);
      readCommands(place, files);
      return { files: [...setup.files, ...files.reports] };
    },
  },
  turnTools: skillToolsFor,
  // A task that it started would not be held to its rules.
  onlyTools: ({ agent }) => (agent.rules ? [] : undefined),
  wrapTools(turn, tools) {
    const { kind, rules } = turn.agent;
    if (kind !== "builtin") return tools;
    const noting = tools.map((tool) => notingFolders(turn, tool));
    return rules ? noting.flatMap((tool) => withRules(turn, tool, rules)) : noting;
  },
  hooks: { promptCommands },
};
