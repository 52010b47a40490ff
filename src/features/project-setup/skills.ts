// Skills and command files. Both are a prompt with a name, and neither runs anything by itself, so they need no trust.
import { lstatSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import * as z from "zod";
import { optionalString } from "../../../protocol/common.ts";
import { yesOrNo } from "../../agents/files/limits.ts";
import { readFrontmatter } from "../../config/frontmatter.ts";
import { definitionsIn, entriesIn, type Folder, foldersOf, type Place } from "../../config/locations.ts";
import { SetupFiles } from "../../config/setup-files.ts";
import { readToml } from "../../config/toml.ts";
import { isInside, realPath } from "../../lib/files.ts";

const MAX_DEPTH = 3;

/** YAML reads `[issue]` as a list. */
const text = z
  .unknown()
  .transform((value) => (Array.isArray(value) ? `[${value.join(", ")}]` : String(value)))
  .optional();

const keys = z.object({
  name: text,
  description: text,
  argumentHint: text,
  disableModelInvocation: yesOrNo.optional(),
  userInvocable: yesOrNo.optional(),
  disallowedTools: z.unknown().optional(),
  prompt: optionalString,
});

function parse(content: string, file: string) {
  const { head, body } = /\.toml$/i.test(file)
    ? { head: readToml(file, content, keys), body: "" }
    : readFrontmatter(file, content, keys, { foreign: true, optional: true });
  const prompt = body || head.prompt?.trim();
  if (!prompt) throw new Error(`${file}:1: it has no prompt.`);
  if (head.disallowedTools) throw new Error(`${file}:1: it denies tools, which only an agent file can do here.`);
  return {
    file,
    title: head.name,
    description: head.description ?? prompt.split("\n", 1).join("").replace(/^#+ */, ""),
    hint: head.argumentHint ?? "",
    forModel: !head.disableModelInvocation,
    forUser: head.userInvocable ?? true,
    prompt,
  };
}

export type Skill = ReturnType<typeof parse> & { folder: Folder };

/** `linked` is false only if no link lies between the folder that was searched and the file. */
type Candidate = { file: string; linked: boolean };

function isPlainFile(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}

/** A skill's own folders are not searched. This runs on each turn, so the usual name is tried before a listing. */
function skillFilesIn(folder: string, linked = false, depth = MAX_DEPTH): Candidate[] {
  const file = join(folder, "SKILL.md");
  if (isPlainFile(file)) return [{ file, linked }];
  const entries = entriesIn(folder);
  const skill = entries.find(({ name }) => name.toLowerCase() === "skill.md");
  if (skill) return [{ file: join(folder, skill.name), linked: true }];
  const below = entries.filter((entry) => depth && !entry.isFile() && !entry.name.startsWith("."));
  return below.flatMap((entry) => skillFilesIn(join(folder, entry.name), linked || !entry.isDirectory(), depth - 1));
}

const commandName = ({ path }: Folder, file: string) =>
  relative(path, file)
    .replace(/\.\w+$/, "")
    .replaceAll(sep, ":");

function readAll(kind: "skill" | "command", place: Place, files: SetupFiles): Map<string, Skill> {
  const found = new Map<string, Skill>();
  for (const folder of foldersOf(`${kind}s`, place)) {
    const candidates =
      kind === "skill" ? skillFilesIn(folder.path) : definitionsIn(folder).map((file) => ({ file, linked: true }));
    const leaves = (path: string) => folder.inProject && !isInside(place.workdir ?? "", realPath(path));
    const folderLeaves = candidates.length > 0 && leaves(folder.path);
    for (const { file, linked } of candidates) {
      if ((linked || folderLeaves) && leaves(file)) {
        files.skip(file, kind, "it is a link that leaves the project.");
        continue;
      }
      const read = files.read(file, kind, {}, parse);
      if (!read) continue;
      const name = kind === "skill" ? (read.title ?? basename(dirname(file))) : commandName(folder, file);
      const whole = folder.plugin ? `${folder.plugin}:${name}` : name;
      found.set(whole.trim().toLowerCase().replace(/\s+/g, "-"), { ...read, folder });
    }
  }
  return found;
}

export const readSkills = (place: Place, files = new SetupFiles()) => readAll("skill", place, files);
export const readCommands = (place: Place, files = new SetupFiles()) => readAll("command", place, files);

const PLACEHOLDER = /\$ARGUMENTS\[(\d+)\]|\$(\d+)\b|\$ARGUMENTS\b|\{\{args\}\}/g;
const INLINE_COMMAND = /(?<!\S)!(`[^`\n]+`|\{[^\n]+\})|^```!/m;

/** The prompt with its arguments filled in. Arguments that it has no place for are added to its end. */
export function promptOf({ prompt, file, folder }: Skill, args: string): string {
  const words = [...args.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map(([, a, b, c]) => a ?? b ?? c);
  // Claude Code counts from $0, and once counted from $1 as the others do.
  const first = folder.owner === "claude" && /\$0\b/.test(prompt) ? 0 : 1;
  const used = new Set<number | "all">();
  const filled = prompt
    .replace(/\$\{CLAUDE_SKILL_DIR\}/g, () => dirname(file))
    .replace(/\$\{CLAUDE_PLUGIN_ROOT\}/g, () => dirname(folder.path))
    .replace(PLACEHOLDER, (whole, index?: string, position?: string) => {
      const at = index ? Number(index) : position ? Number(position) - first : "all";
      used.add(at);
      return at === "all" ? args : (words[at] ?? whole);
    });
  const placed = used.has("all") || words.every((_, at) => used.has(at));
  return [
    filled,
    INLINE_COMMAND.test(prompt) && "The commands marked with ! above have not been run. Run them for their output.",
    !placed && `Arguments: ${args}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}
