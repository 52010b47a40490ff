// Where each tool keeps its agents, skills and commands. In each list, a later folder wins.
import { readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { parse } from "jsonc-parser";
import { isRecord } from "../../protocol/objects.ts";
import { readUserFile } from "../lib/files.ts";
import type { Environment } from "./environment.ts";

type Kind = "agents" | "skills" | "commands";
export type Owner = "claude" | "codex" | "gemini" | "opencode" | "shared" | "carina" | "rookery";

/** The directories that a set-up is read from. */
export interface Place {
  /** Rookery's home. */
  home: string;
  workdir: string | undefined;
  env: Environment;
}

export interface Folder {
  path: string;
  owner: Owner;
  inProject: boolean;
  plugin?: string;
}

const FOLDERS: Record<Kind, Partial<Record<Owner, string[]>>> = {
  agents: {
    opencode: ["agent", "agents"],
    gemini: ["agents"],
    codex: ["agents"],
    claude: ["agents"],
    carina: ["agents"],
    rookery: ["agents"],
  },
  skills: {
    opencode: ["skill", "skills"],
    gemini: ["skills"],
    codex: ["skills"],
    claude: ["skills"],
    shared: ["skills"],
    rookery: ["skills"],
  },
  commands: {
    opencode: ["command", "commands"],
    gemini: ["commands"],
    codex: ["prompts"],
    claude: ["commands"],
    rookery: ["commands"],
  },
};

const MAX_DEPTH = 4;

const dotName = (owner: Owner) => (owner === "shared" ? ".agents" : `.${owner}`);

export const userHome = (env: Environment) => env.HOME ?? homedir();

/** A tool's folder in the user's home. */
export function userFolder(owner: Owner, { home, env }: Place): string {
  const moved: Partial<Record<Owner, string>> = {
    rookery: home,
    claude: env.CLAUDE_CONFIG_DIR,
    codex: env.CODEX_HOME,
    opencode: join(env.XDG_CONFIG_HOME || join(userHome(env), ".config"), "opencode"),
  };
  return moved[owner] || join(userHome(env), dotName(owner));
}

/** A folder that is missing or closed to us has nothing in it. */
export function entriesIn(folder: string) {
  try {
    return statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder, { withFileTypes: true }) : [];
  } catch {
    return [];
  }
}

/** The files in a folder and those below it, through links. Hidden ones are left out. */
export function filesIn(folder: string, depth = MAX_DEPTH): string[] {
  const paths = entriesIn(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.name.startsWith(".") || entry.name === "node_modules") return [];
    const isFile = entry.isFile() || (entry.isSymbolicLink() && /\.(md|toml)$/i.test(entry.name));
    return isFile ? [path] : depth ? filesIn(path, depth - 1) : [];
  });
  return paths.sort();
}

function readJson(...path: string[]): Record<string, unknown> {
  try {
    const value = parse(readUserFile(join(...path)) ?? "");
    return isRecord(value) ? value : {};
  } catch {
    return {};
  }
}

/** Claude Code's plugins that the user has installed, and that are switched on here. */
function installedPlugins(place: Place): [name: string, root: string][] {
  const claude = userFolder("claude", place);
  const { plugins } = readJson(claude, "plugins", "installed_plugins.json");
  if (!isRecord(plugins)) return [];
  const { workdir } = place;
  const local = workdir ? ["settings.json", "settings.local.json"].map((file) => join(workdir, ".claude", file)) : [];
  const enabled = Object.assign(
    {},
    ...[join(claude, "settings.json"), ...local].map((file) => readJson(file).enabledPlugins),
  );
  return Object.entries(plugins).flatMap(([id, installs]) => {
    const install = [installs].flat().find((each) => isRecord(each) && (each.projectPath ?? workdir) === workdir);
    const root = enabled[id] === true && isRecord(install) && install.installPath;
    return typeof root === "string" ? [[id.replace(/@.*/, ""), root]] : [];
  });
}

/** The project itself if it is a plugin, and those in its `plugins/`. */
function projectPlugins(workdir: string): [name: string, root: string][] {
  const roots = [workdir, ...entriesIn(join(workdir, "plugins")).map(({ name }) => join(workdir, "plugins", name))];
  return roots.flatMap((root) => {
    if (!entriesIn(join(root, ".claude-plugin")).some(({ name }) => name === "plugin.json")) return [];
    const { name } = readJson(root, ".claude-plugin", "plugin.json");
    return [[typeof name === "string" ? name : basename(root), root]];
  });
}

function foldersIn(
  kind: Kind,
  plugins: [string, string][],
  inProject: boolean,
  rootOf: (owner: Owner) => string,
): Folder[] {
  return [
    ...plugins.map(([plugin, root]): Folder => ({ path: join(root, kind), owner: "claude", inProject, plugin })),
    ...(Object.entries(FOLDERS[kind]) as [Owner, string[]][]).flatMap(([owner, names]) =>
      names.map((name) => ({ path: resolve(rootOf(owner), name), owner, inProject })),
    ),
  ];
}

export const projectFolders = (kind: Kind, workdir: string) =>
  foldersIn(kind, projectPlugins(workdir), true, (owner) => join(workdir, dotName(owner)));

/** The user's folders, then the project's. */
export function foldersOf(kind: Kind, place: Place): Folder[] {
  const own = foldersIn(kind, installedPlugins(place), false, (owner) => userFolder(owner, place));
  const project = place.workdir ? projectFolders(kind, place.workdir) : [];
  return [...own, ...project.filter(({ path }) => !own.some((folder) => folder.path === path))];
}

/** The files of a folder that define an agent or a command. */
export const definitionsIn = ({ path }: Folder) =>
  filesIn(path).filter(
    (file) => /\.(md|toml)$/i.test(file) && !/^(readme|agents|claude|gemini)\.md$/i.test(basename(file)),
  );

/** OpenCode's config files that define agents: the user's in `own`, then the project's. */
export function openCodeConfigs(workdir: string | undefined, own?: string) {
  const folders = new Set([own, workdir, workdir && join(workdir, ".opencode")].filter((each) => each !== undefined));
  return [...folders].flatMap((folder) =>
    ["opencode.json", "opencode.jsonc"]
      .filter((name) => "agent" in readJson(folder, name))
      .map((name) => ({ path: join(folder, name), inProject: folder !== own })),
  );
}
