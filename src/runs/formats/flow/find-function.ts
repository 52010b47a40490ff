import { basename, dirname, join } from "node:path";
import { suggest } from "../../../../protocol/format/text.ts";
import { entryOf } from "../../../../protocol/objects.ts";
import type { Diagnostics } from "../../../config/diagnostics.ts";
import type { Session } from "../../../core/session/session.ts";
import { filesUnder, readUserFile } from "../../../lib/files.ts";
import { BUILTINS } from "../../drivers/flow/builtin-functions.ts";
import type { Callee } from "../../drivers/flow/flow.ts";
import { listMcpTools } from "../../drivers/flow/mcp-function.ts";
import type { Scope } from "./scope.ts";
import type { FunctionSyntax } from "./syntax.ts";

const PROCESSOR = "trigger_message_processor";

interface FunctionFile {
  path: string;
  inProject: boolean;
}

/** By name, the project's over the home's. A name is looked up here, and so never forms a path. */
function functionFiles({ state, services }: Session): Map<string, FunctionFile> {
  const home = services.home.file("functions");
  const files = [home, join(state.workdir, ".rookery", "functions")].flatMap((folder) =>
    filesUnder(folder).filter((path) => dirname(path) === folder && /\.m?js$/.test(path)),
  );
  return new Map(
    files.map((path) => [basename(path).replace(/\.m?js$/, ""), { path, inProject: dirname(path) !== home }]),
  );
}

function fileCallee(name: string, { path, inProject }: FunctionFile, diagnostics: Diagnostics, { services }: Session) {
  return diagnostics.attempt((): Callee | undefined => {
    const source = readUserFile(path) ?? "";
    if (!inProject || services.trust.covers(path, source)) return { kind: "file", name, path, source };
    return diagnostics.problem(`${path} is not trusted yet. Read it and run \`rookery trust\`.`);
  });
}

function unknown(name: string, choices: Iterable<string>): string {
  return `there is no function "${name}". ${suggest(name, choices)} Your own go in .rookery/functions/NAME.js.`;
}

function findProcessor({ prefilled_params }: FunctionSyntax, diagnostics: Diagnostics, session: Session) {
  const id = prefilled_params?.message_processor_id?.toString();
  if (id === undefined) return diagnostics.problem(`${PROCESSOR} needs prefilled_params.message_processor_id.`);
  const files = functionFiles(session);
  const file = files.get(id);
  const at = diagnostics.at("prefilled_params", "message_processor_id");
  return file ? fileCallee(id, file, at, session) : at.problem(unknown(id, files.keys()));
}

/** Built in, then registered through the library, then a file, then an MCP tool. */
export async function findFunction(
  node: FunctionSyntax,
  diagnostics: Diagnostics,
  { invocation }: Scope,
): Promise<Callee | undefined> {
  const { session } = invocation;
  const { function_name: name } = node;
  const { functions = {} } = session.setup.config;
  if (name === PROCESSOR) return findProcessor(node, diagnostics, session);
  if (entryOf(BUILTINS, name)) return { kind: "builtin", name };
  if (entryOf(functions, name)) return { kind: "library", name };
  const at = diagnostics.at("function_name");
  const files = functionFiles(session);
  const file = files.get(name);
  if (file) return fileCallee(name, file, at, session);
  const { tools, failures } = await listMcpTools(session, name);
  const meant = tools.filter((each) => each.name === name || each.tool === name);
  if (meant.length === 1) return meant[0];
  if (meant.length)
    return at.problem(`several servers have "${name}". Write one of: ${meant.map((each) => each.name).join(", ")}.`);
  const served = tools.map((each) => (name.startsWith("mcp__") ? each.name : each.tool));
  const choices = [...files.keys(), ...Object.keys(functions), ...Object.keys(BUILTINS), PROCESSOR, ...served];
  return at.problem([unknown(name, choices), ...failures].join(" "));
}
