// Finds workflows by name or path, and reads them.
import { homedir } from "node:os";
import { basename, join, relative } from "node:path";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import { packageFile } from "../../../records/package-files.ts";
import { parseDataFile } from "../../config/yaml.ts";
import type { Session } from "../../core/session/session.ts";
import { filesUnder, readUserFile } from "../../lib/files.ts";
import { isPath, type Workflow, type WorkflowFile } from "./format.ts";
import { formats } from "./formats.ts";
import { type Referrer, readReferred } from "./resolve-path.ts";

export const EXTENSION = /\.(jsonc?|ya?ml|m?js)$|\/playbook\.md$/i;
const DATA = /\.(jsonc?|ya?ml)$/i;
const VERSION = /@(\d+)$/;

export interface Listed {
  name: string;
  path: string;
  scope: "project" | "home" | "shipped";
}

export interface Loaded {
  file: WorkflowFile;
  format: string;
  workflow: Workflow;
}

/** Every workflow file, those that take precedence first. A saved version is `NAMESPACE/NAME@N`. */
export function listFiles({ state, services, env }: Session): Listed[] {
  const inHome = ["workflows", "playbooks"].map((folder) => services.home.file(folder));
  const home = [...inHome, join(env.HOME ?? homedir(), ".carina", "workflows")];
  const project = [".rookery/workflows", ".rookery/playbooks", ".carina/workflows", ".claude/workflows"]
    .map((folder) => join(state.workdir, folder))
    .filter((folder) => !home.includes(folder));
  const scopes = { project, home, shipped: [packageFile("workflows")] };
  return Object.entries(scopes).flatMap(([scope, folders]) =>
    folders.flatMap((folder) =>
      filesUnder(folder)
        .filter((path) => EXTENSION.test(path))
        .map((path) => ({
          name: relative(folder, path).replace(EXTENSION, ""),
          path,
          scope: scope as Listed["scope"],
        })),
    ),
  );
}

function isTrusted(session: Session, { path, scope }: Listed, text = readUserFile(path) ?? ""): boolean {
  return scope !== "project" || session.services.trust.covers(path, text);
}

export async function loadFile(name: string, path: string, text = readUserFile(path)): Promise<Loaded> {
  if (text === undefined) throw new RookeryError("not_found", `There is no file ${path}.`);
  const file = { name, path, text, document: DATA.test(path) ? await parseDataFile(path, text) : undefined };
  const format = formats.find((each) => each.claims(file));
  if (format) return { file, format: format.name, workflow: await format.parse(file) };
  const cause = `this is none of the workflow formats (${formats.map((each) => each.name).join(", ")}).`;
  throw new RookeryError("config_validation_error", `${path}:1:1: ${text.trim() ? cause : "the file is empty."}`);
}

/** Describes the first file of each name. One broken file doesn't hide the others. */
export function describeFiles<Row>(session: Session, files: readonly Listed[], describe: (loaded: Loaded) => Row) {
  const seen = new Set<string>();
  const visible = files.filter(({ name }) => !seen.has(name) && seen.add(name));
  return Promise.all(
    visible.map(async (listed) => {
      const row: Listed & { trusted: boolean; error?: string } = { ...listed, trusted: true };
      let described: Partial<Row> = {};
      try {
        row.trusted = isTrusted(session, listed);
        if (row.trusted) described = describe(await loadFile(listed.name, listed.path));
      } catch (error) {
        row.error = messageOf(error);
      }
      return { ...row, ...described };
    }),
  );
}

/** What can be run. */
export function listDefinitions(session: Session) {
  return describeFiles(session, listFiles(session), ({ format, workflow }) => ({
    format,
    description: workflow.description,
    args_schema: workflow.argsSchema,
  }));
}

/** Newest first. */
export function versionsOf(all: readonly Listed[], name: string): (Listed & { version: number })[] {
  return all
    .filter((each) => each.name.replace(VERSION, "") === name)
    .map((each) => ({ ...each, version: Number(VERSION.exec(each.name)?.[1] ?? 0) }))
    .sort((a, b) => b.version - a.version);
}

async function findByName(session: Session, name: string): Promise<Listed> {
  const all = listFiles(session);
  const found = all.find((each) => each.name === name) ?? versionsOf(all, name)[0];
  if (found) return found;
  const [bare = "", version] = name.split("@");
  const versions = versionsOf(all, bare).flatMap((each) => each.version || []);
  if (versions.length) {
    throw new RookeryError(
      "not_found",
      `"${bare}" has no version ${oneLine(version ?? "")}. It has: ${versions.slice(0, 20).join(", ")}.`,
    );
  }
  for (const each of all) {
    const declared = await loadFile(each.name, each.path).catch(() => undefined);
    if (declared?.workflow.name === name) return each;
  }
  const names = new Set(all.map((each) => each.name));
  throw new RookeryError("not_found", `There is no workflow "${oneLine(name)}". ${suggest(name, names)}`);
}

export async function findWorkflow(
  session: Session,
  reference: string,
  referrer: Referrer,
): Promise<Loaded & { trusted: boolean }> {
  if (!isPath(reference)) {
    const listed = await findByName(session, reference);
    const text = readUserFile(listed.path);
    if (isTrusted(session, listed, text)) return { ...(await loadFile(listed.name, listed.path, text)), trusted: true };
    throw new RookeryError(
      "forbidden",
      `${listed.path} is not trusted yet. Read it and run \`rookery trust\`, or name it by its path.`,
    );
  }
  const { path, text } = readReferred(session, reference, referrer);
  const loaded = await loadFile(basename(path.replace(EXTENSION, "")), path, text);
  return { ...loaded, trusted: referrer.isUser || session.services.trust.covers(path, text) };
}
