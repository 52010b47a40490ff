// Agent types that users write, for Rookery or for another tool.
import { definitionsIn, type Folder, foldersOf, type Place, userFolder } from "../../config/locations.ts";
import type { SetupFiles } from "../../config/setup-files.ts";
import { isInside } from "../../lib/files.ts";
import type { AgentType } from "../agent-types.ts";
import { withConfigAgents } from "./opencode.ts";
import { asName, parseForeignAgent, parseOwnAgent } from "./parse.ts";

/** A later type replaces an earlier one with the same name. An invalid file is skipped, with a notice. */
export function loadAgentFiles(place: Place, files: SetupFiles): AgentType[] {
  const read = (folder: Folder) => {
    const { owner, plugin, inProject } = folder;
    const parse = owner === "rookery" || owner === "carina" ? parseOwnAgent : parseForeignAgent;
    return definitionsIn(folder).flatMap((file) => {
      const type = files.read(file, "agent", { needsTrust: inProject }, parse);
      if (!type) return [];
      if (plugin) return [{ ...type, name: asName(`${plugin}.${type.name}`) ?? type.name, alias: type.name }];
      // An agent of Carina's that names no profile is read-only there.
      return [owner === "carina" ? { ...type, permissions: type.permissions ?? "read-only" } : type];
    });
  };
  const folders = foldersOf("agents", place).map((folder) => ({ ...folder, types: read(folder) }));
  const ofOpenCode = folders.flatMap(({ owner, types }) => (owner === "opencode" ? types : []));
  const configured = withConfigAgents(ofOpenCode, place, files);
  const isOwn = ({ file = "" }: AgentType) => isInside(userFolder("opencode", place), file);
  const inScope = (project: boolean) => [
    ...configured.filter((type) => isOwn(type) !== project),
    ...folders.flatMap(({ owner, inProject, types }) => (owner !== "opencode" && inProject === project ? types : [])),
  ];
  return [...inScope(false), ...inScope(true)];
}
