// The functions that come with Rookery. Unlike others, each can give any number of messages.
import { statSync } from "node:fs";
import { relative } from "node:path";
import { overLimit } from "../../../../protocol/errors.ts";
import { suggest } from "../../../../protocol/format/text.ts";
import { redact } from "../../../config/environment.ts";
import { readablePath, sessionScope } from "../../../core/session/paths.ts";
import type { Session } from "../../../core/session/session.ts";
import { readUserFile } from "../../../lib/files.ts";
import { binaryTypeOf } from "../../../lib/media.ts";
import type { Content, Fields, Message } from "./flow.ts";
import { dataOf, fieldAt } from "./memory.ts";

interface Given {
  params: Fields;
  prefilled: Fields;
  selected: readonly Message[];
}

type Builtin = (given: Given, session: Session) => Content[];

/** The param that `field` names. Only the flow's file says which: data may have a "field" of its own. */
function chosenField({ params, prefilled }: Given, usual: string): [name: string, value: unknown] {
  const name = typeof prefilled.field === "string" ? prefilled.field : usual;
  const value = fieldAt(params, name);
  if (value !== undefined) return [name, value];
  const given = Object.keys(params).filter((key) => !["node_outputs", "input_list", "field"].includes(key));
  const fix = `Give it with --var ${name}=VALUE, or name another in prefilled_params.field.`;
  throw new Error(`Its input has no "${name}". ${fix}${given.length ? ` ${suggest(name, given)}` : ""}`);
}

const readFiles: Builtin = (input, session) => {
  const [name, value] = chosenField(input, "paths");
  const paths = [value].flat();
  if (!paths.every((path) => typeof path === "string")) throw new Error(`"${name}" must be a path or a list of paths.`);
  const { messageBytes } = session.setup.config.limits;
  const fileScope = sessionScope(session);
  let bytes = 0;
  return paths.map((given) => {
    const file = readablePath(fileScope, given);
    const stat = statSync(file, { throwIfNoEntry: false });
    if (!stat?.isFile()) throw new Error(`There is no file ${given} in ${fileScope.workdir}.`);
    bytes += stat.size;
    if (bytes > messageBytes) throw overLimit("messageBytes", messageBytes, "The files are too large");
    session.secrets.addFile(file);
    const type = binaryTypeOf(file);
    return type
      ? { value: { file: relative(fileScope.workdir, file), type }, file }
      : { value: redact(readUserFile(file) ?? "", session.setup.secrets) };
  });
};

const split: Builtin = (input) => {
  const isNamed = "field" in input.prefilled || "items" in input.prefilled;
  const [last] = isNamed ? [] : input.selected.slice(-1).map(dataOf);
  const [name, items] = Array.isArray(last) ? ["", last] : chosenField(input, "items");
  if (!Array.isArray(items)) throw new Error(`"${name}" must be a list.`);
  return items.map((value) => ({ value }));
};

export const BUILTINS: Record<string, Builtin> = {
  passthrough: ({ selected }) => selected.map(({ value, file }) => ({ value, file })),
  read_files: readFiles,
  split,
};
