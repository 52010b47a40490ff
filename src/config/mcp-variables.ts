import { homedir } from "node:os";
import { basename, sep } from "node:path";
import type { McpServerConfig } from "../../protocol/config.ts";
import { entryOf } from "../../protocol/objects.ts";
import type { Environment } from "./environment.ts";

/** `${NAME}`, `${NAME:-default}`, VS Code's `${env:NAME}` and `${input:id}`, and OpenCode's `{env:NAME}`. */
const VARIABLE = /(?:\$\{(?:env:)?|\{env:)(\w+|\/)(?::-([^}]*))?\}|\$\{input:([\w.-]+)\}/g;

/** Fills in an entry's variables, so that a secret need be in no file and no journal. Without `unset`, a missing one throws. */
export function withVariables(
  entry: McpServerConfig,
  env: Environment,
  workdir: string,
  unset?: string,
): McpServerConfig {
  const places = {
    workspaceFolder: workdir,
    workspaceFolderBasename: basename(workdir),
    CLAUDE_PROJECT_DIR: workdir,
    PWD: workdir,
    userHome: env.HOME ?? homedir(),
    pathSeparator: sep,
    "/": sep,
  };
  const fill = (text: string) =>
    text.replace(VARIABLE, (_, named: string | undefined, fallback: string | undefined, input = "") => {
      // VS Code would prompt for an input. Here it is the variable of that name.
      const name: string = named ?? input.toUpperCase().replace(/\W/g, "_");
      const value = entryOf(places, name) ?? (env[name] || fallback) ?? unset;
      if (value === undefined) throw new Error(`it needs ${name} to be set.`);
      return value;
    });
  return JSON.parse(JSON.stringify(entry), (_key, value) => (typeof value === "string" ? fill(value) : value));
}
