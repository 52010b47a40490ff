// AGENTS.md and its kin: the user's own, the project's, and a folder's once the agent works there.
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { cut } from "../../../protocol/format/text.ts";
import { entriesIn, type Place, userFolder, userHome } from "../../config/locations.ts";
import { SetupFiles } from "../../config/setup-files.ts";
import { matchingPath } from "../../core/rules/patterns.ts";
import type { Turn } from "../../core/session/backend.ts";
import { checkoutRoot, isInside, realPath } from "../../lib/files.ts";

const NAMES = ["agents.override.md", "agents.md", "claude.md", "gemini.md"];
const USER_OWNERS = ["rookery", "shared", "codex", "opencode", "claude", "gemini"] as const;
const MAX_IMPORT_DEPTH = 5;
/** For one folder's file with its imports. */
const MAX_CHARACTERS = 64_000;

const INSTRUCTIONS_TOPIC = "instructions:";

function parse(content: string) {
  const text = content.replace(/\r\n?/g, "\n").trim();
  const prose = text.replace(/^ *(```|~~~).*?(^ *\1|$(?!\n))/gms, "").replace(/`[^`\n]*`/g, "");
  const imports = [...prose.matchAll(/(?<!\S)@(\S{1,300})/g)].map(([, path = ""]) => path.replace(/[.,;:!?)]+$/, ""));
  return { text, imports };
}

/** The instruction files of a folder, best first, in any letter case. */
function candidatesIn(folder: string, names = NAMES): string[] {
  const present = entriesIn(folder).flatMap(({ name }) => (/\.md$/i.test(name) ? [name] : []));
  return names.flatMap((wanted) =>
    present.filter((name) => name.toLowerCase() === wanted).map((name) => join(folder, name)),
  );
}

const downTo = (root: string, folder: string): string[] =>
  folder === root || !isInside(root, folder) ? [root] : [...downTo(root, dirname(folder)), folder];

/**
 * The text of each file that applies, with its imports, by its path. Later ones are more specific. An agent that reads
 * `ownNames` itself gets only the project's files, and none from a folder that has one of its own.
 */
export function readInstructions(
  place: Place,
  visited: Iterable<string>,
  files: SetupFiles,
  denies?: (real: string) => boolean,
  ownNames?: string[],
): Map<string, string> {
  const found = new Map<string, string>();
  const seen = new Set<string>();

  /** A project's file needs no trust, so it must not bring in a file from outside `root`. */
  function expand(path: string, root: string | undefined, depth: number): string[] {
    if (!existsSync(path)) return [];
    const real = realPath(path);
    if (seen.has(real) || denies?.(real)) return [];
    const isHidden = root && /\/(\.git\/|\.env[^/]*$)/.test(real.slice(root.length));
    if (root && (isHidden || !isInside(root, real) || (isInside(place.home, real) && !isInside(place.home, root)))) {
      files.skip(path, "instructions", "a project's instructions can bring in only the project's own files.");
      return [];
    }
    seen.add(real);
    const file = files.read(path, "instructions", {}, parse);
    if (!file?.text) return [];
    const imports = depth < MAX_IMPORT_DEPTH ? file.imports : [];
    const targets = imports.map((name) => resolve(dirname(real), name.replace(/^~(?=\/)/, userHome(place.env))));
    return [
      `<file path="${path}">\n${file.text}\n</file>`,
      ...targets.flatMap((each) => expand(each, root, depth + 1)),
    ];
  }

  function takeFirst(candidates: string[], root?: string): void {
    for (const path of candidates) {
      const text = expand(path, root, 0).join("\n");
      if (!text) continue;
      const isLong = text.length > MAX_CHARACTERS;
      if (isLong) files.skip(path, "instructions", `all after ${MAX_CHARACTERS} characters, imports included.`);
      found.set(path, isLong ? `${cut(text, MAX_CHARACTERS)}\n[Cut here. Read the files for the rest.]` : text);
      return;
    }
  }

  if (!ownNames) takeFirst(USER_OWNERS.flatMap((owner) => candidatesIn(userFolder(owner, place))));
  if (!place.workdir) return found;
  const root = checkoutRoot(place.workdir) ?? place.workdir;
  for (const folder of new Set([place.workdir, ...visited].flatMap((each) => downTo(root, each)))) {
    const nested = candidatesIn(join(folder, ".claude"), ["claude.md"]);
    if (ownNames && (candidatesIn(folder, ownNames).length || (nested.length && ownNames.includes("claude.local.md"))))
      continue;
    takeFirst([...candidatesIn(folder), ...nested], root);
    takeFirst(candidatesIn(folder, ["claude.local.md"]), root);
  }
  return found;
}

const visits = new WeakMap<Turn, { folders: Set<string>; topics?: Record<string, string> }>();
const visitOf = (turn: Turn) => visits.getOrInsertComputed(turn, () => ({ folders: new Set() }));

/** Has the instructions on the way to this file or folder told before the model's next step. */
export function workedOn(turn: Turn, path: string): void {
  const visit = visitOf(turn);
  const target = resolve(turn.workdir, path);
  if (!isInside(turn.workdir, target) || visit.folders.has(target)) return;
  visit.folders.add(target);
  visit.topics = undefined;
}

function instructionsOf(turn: Turn, visited: Iterable<string>, ownNames?: string[]): [path: string, text: string][] {
  const place = { home: turn.fileScope.home, workdir: turn.workdir, env: turn.env };
  const denies = (real: string) => Boolean(matchingPath(turn.config.deny?.paths ?? [], turn.workdir, real));
  return [...readInstructions(place, visited, new SetupFiles(), denies, ownNames)].map(([path, text]) => [
    path,
    `Follow these standing instructions from the user. A deeper folder's come first, for work in it.\n${text}`,
  ]);
}

/** The project's instructions that an outside agent would miss, since it reads only files with these names. */
export const missedInstructions = (turn: Turn, ownNames: string[]) =>
  instructionsOf(turn, [], ownNames)
    .map(([, text]) => text)
    .join("\n\n");

/** They are read once a turn, and again when it works somewhere new. */
export function instructionTopics(turn: Turn<"builtin">): Record<string, string> {
  // An agent with no tools only turns one text into another.
  if (turn.agent.tools?.length === 0) return {};
  const visit = visitOf(turn);
  visit.topics ??= Object.fromEntries(
    instructionsOf(turn, visit.folders).map(([path, text]) => [INSTRUCTIONS_TOPIC + path, text]),
  );
  return visit.topics;
}
