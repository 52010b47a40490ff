import { relative, resolve, sep } from "node:path";
import { isInside, realPath } from "../../lib/files.ts";
import { matchingPath } from "../rules/patterns.ts";
import { HOST } from "../state/entries.ts";
import type { Task } from "../state/state.ts";
import { gitControlPaths } from "./git-control.ts";
import type { Session } from "./session.ts";

/** Files and folders whose content decides what git, Rookery or an agent will run next. */
export const GUARDED_NAMES = new Set([
  ".git",
  ".rookery",
  ".carina",
  ".claude",
  ".codex",
  ".gemini",
  ".opencode",
  ".qwen",
  ".cursor",
  ".mcp.json",
  "opencode.json",
  "opencode.jsonc",
  // Git's hooks run these.
  ".husky",
  ".pre-commit-config.yaml",
  "lefthook.yml",
  ".lefthook.yml",
  "lefthook-local.yml",
]);

/** The folder that a process keeps in the placeholder for a missing guarded name: its pid, identity and a count. */
export const PLACEHOLDER_MARKER = /^\.rookery-(\d+)-(.+)-\d+$/;

/** What an agent's file tools may access. All its paths have their links resolved. */
export interface FileScope {
  workdir: string;
  /** Off limits even when it lies in the workdir, apart from `records`. */
  home: string;
  records: readonly string[];
  /** The patterns of `allow.paths` and `deny.paths`. */
  allowPaths?: readonly string[];
  denyPaths?: readonly string[];
}

/** For reads that belong to a session and to no turn. */
export function sessionScope({ state, services, setup }: Session, records: readonly string[] = []): FileScope {
  const { allow, deny } = setup.config;
  return {
    workdir: state.workdir,
    home: services.home.root,
    records,
    allowPaths: allow?.paths,
    denyPaths: deny?.paths,
  };
}

/** Why `deny.paths` refuses a path, if it does. The path of a link counts, and so does its target. */
export function pathDenial({ workdir, denyPaths }: FileScope, path: string): string | undefined {
  if (!denyPaths?.length) return undefined;
  const given = resolve(workdir, path);
  const pattern = matchingPath(denyPaths, workdir, given) ?? matchingPath(denyPaths, workdir, realPath(given));
  return pattern && `${path} matches "${pattern}" in deny.paths`;
}

export function refuseDenied(fileScope: FileScope, path: string): void {
  const reason = pathDenial(fileScope, path);
  if (reason) throw new Error(`Not allowed: ${reason}.`);
}

export function inWorkdir({ workdir, home }: FileScope, real: string): boolean {
  return isInside(workdir, real) && (!isInside(home, real) || (workdir !== home && isInside(home, workdir)));
}

/** Resolves a path that an agent or a template wants to read, or throws. */
export function readablePath(fileScope: FileScope, path: string): string {
  refuseDenied(fileScope, path);
  const real = realPath(resolve(fileScope.workdir, path));
  if (inWorkdir(fileScope, real) || fileScope.records.some((record) => isInside(record, real))) return real;
  if (!isInside(fileScope.home, real) && matchingPath(fileScope.allowPaths, fileScope.workdir, real)) return real;
  throw new Error(
    `${path} is outside the working directory (${fileScope.workdir}) and the records that may be read here.`,
  );
}

export function isGuarded(fileScope: FileScope, path: string): boolean {
  const given = resolve(fileScope.workdir, path);
  const real = realPath(given);
  // Both spellings count: `.claude` may itself be a link to a folder with a harmless name.
  const parts = [real, given].flatMap((spelling) => relative(fileScope.workdir, spelling).split(sep));
  if (!inWorkdir(fileScope, real) || parts.some((part) => GUARDED_NAMES.has(part.toLowerCase()))) return true;
  return gitControlPaths(fileScope.workdir).some((control) => isInside(realPath(control), real));
}

/** The main agent reads all records. Any other instance reads its own, its children's and those passed to it. */
export function recordsOf(session: Session, current: Task): string[] {
  if (current.facts.handle === HOST) return [session.recordsDir];
  const tasks = new Set(current.instance?.turns.map(({ task }) => task) ?? [current]);
  return [...tasks].flatMap((task) => [
    ...[task, ...(task.started ?? [])].flatMap(({ id }) => [session.recordDir(id), session.recordDir(`${id}-inbox`)]),
    ...(task.facts.options?.readable ?? []),
  ]);
}
