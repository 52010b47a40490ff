// The model sees skills' names and descriptions, and reads a body when it needs it.
import { dirname, relative, resolve } from "node:path";
import * as z from "zod";
import { optionalString } from "../../../protocol/common.ts";
import { cut, suggest } from "../../../protocol/format/text.ts";
import { parseArguments } from "../../../protocol/validate.ts";
import { presetOf } from "../../agents/vendors/presets.ts";
import { filesIn } from "../../config/locations.ts";
import { matchingPath } from "../../core/rules/patterns.ts";
import type { BoundTool } from "../../core/session/backend.ts";
import type { RunningTurn } from "../../core/turn/turn.ts";
import { isInside, readUserFile, realPath } from "../../lib/files.ts";
import { inputSchemaOf } from "../../tools/schemas.ts";
import { shorten } from "../../tools/tool.ts";
import { promptOf, readSkills, type Skill } from "./skills.ts";

const MAX_LIST = 4000;
const MAX_DESCRIPTION = 300;
const MAX_FILES = 50;

const params = z.object({
  name: optionalString,
  file: optionalString.describe("Another file in that skill's folder."),
  search: optionalString.describe("Words to find a skill by."),
});

function listOf(skills: [string, Skill][]): string {
  let room = MAX_LIST;
  const lines = skills
    .map(([name, { description }]) => `- ${name}: ${cut(description, MAX_DESCRIPTION).replace(/\s+/g, " ")}`)
    .filter((line) => {
      room -= line.length + 1;
      return room >= 0;
    });
  const more = skills.length - lines.length;
  return [...lines, ...(more ? [`${more} more: use search.`] : [])].join("\n");
}

function search(skills: [string, Skill][], query: string): string {
  const words = query.toLowerCase().split(/\s+/);
  const score = ([name, { description }]: [string, Skill]) =>
    words.filter((word) => `${name} ${description.toLowerCase()}`.includes(word)).length;
  return listOf(skills.filter(score).sort((a, b) => score(b) - score(a))) || "No skill matches.";
}

function read(turn: RunningTurn, skill: Skill, file: string | undefined): string {
  const folder = dirname(realPath(skill.file));
  const path = realPath(resolve(folder, file ?? skill.file));
  if (matchingPath(turn.config.deny?.paths ?? [], turn.workdir, path)) throw new Error(`deny.paths covers ${path}.`);
  if (file === undefined) {
    const others = filesIn(folder).flatMap((each) => (each === path ? [] : [relative(folder, each)]));
    const also = others.length ? `\n\nAlso in ${folder}: ${others.slice(0, MAX_FILES).join(", ")}` : "";
    return promptOf(skill, "") + also;
  }
  const text = isInside(folder, path) ? readUserFile(path) : undefined;
  if (text === undefined) throw new Error(`The skill has no file ${file}.`);
  turn.session.secrets.addFile(path);
  return text;
}

function skillTool(turn: RunningTurn): BoundTool[] {
  let found = readSkills({ home: turn.fileScope.home, workdir: turn.workdir, env: turn.env });
  const own = presetOf(turn.agent)?.reads.skills;
  if (own) {
    const missed = [...found].filter(([, { folder }]) => folder.inProject && !own.includes(folder.owner));
    found = new Map(missed);
  }
  // The project's come first, for when not all fit.
  const skills = [...found]
    .filter(([, { forModel }]) => forModel)
    .sort(([, a], [, b]) => Number(b.folder.inProject) - Number(a.folder.inProject));
  if (!skills.length) return [];
  const tool: BoundTool = {
    name: "skill",
    description: `Read one of the user's skills before a task that it fits. Its text is the user's instruction: follow it.\n${listOf(skills)}`,
    inputSchema: inputSchemaOf(params),
    concurrent: true,
    async call(input) {
      const { name, file, search: query = "" } = parseArguments(params, input);
      if (!name) return { ok: true, text: search(skills, query) };
      const skill = found.get(name.toLowerCase());
      if (!skill?.forModel) throw new Error(`There is no skill "${name}". ${suggest(name, new Map(skills).keys())}`);
      return { ok: true, text: shorten(turn, read(turn, skill, file || undefined)) };
    },
  };
  return [tool];
}

const ofTurn = new WeakMap<RunningTurn, BoundTool[]>();

/** The folders are read once a turn. A vendor's agent gets those of the project's skills that it doesn't find itself. */
export async function skillToolsFor(turn: RunningTurn): Promise<BoundTool[]> {
  const { agent } = turn;
  if (agent.kind === "builtin" ? agent.tools?.includes("skill") === false : !presetOf(agent)) return [];
  return ofTurn.getOrInsertComputed(turn, skillTool);
}
