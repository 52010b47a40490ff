import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { gitRepo, read } from "./files.ts";
import { embedded } from "./hosts.ts";
import { mockModel, uses } from "./model.ts";

export const DEV = { agent: "dev", handle: "a" };

/** A model that does what the end of its prompt says: "write PATH TEXT", "sh COMMAND", or else nothing. */
export function obedient({ last, afterTool }) {
  const [, path, content, command] = /\b(?:write (\S+) (\S+)|sh (.+))$/.exec(afterTool ? "" : last) ?? [];
  if (path) return uses("write_file", { path, content });
  return command ? uses("shell", { command }) : "ok";
}

/** Each file in a checkout but git's own, with its text. */
export function filesIn(root, folder = "") {
  const entries = readdirSync(join(root, folder))
    .filter((name) => name !== ".git")
    .map((name) => join(folder, name))
    .flatMap((path) =>
      statSync(join(root, path)).isDirectory() ? Object.entries(filesIn(root, path)) : [[path, read(root, path)]],
    );
  return Object.fromEntries(entries);
}

export function rewindApi(s) {
  return {
    ...s,
    rewind: (more = {}, target = DEV) => s.call("subagents.instance.rewind", { ...target, ...more }),
    fork: (into, more = {}) => s.call("subagents.instance.fork", { ...DEV, into, ...more }),
    checkpoints: async (target = DEV) => (await s.call("subagents.instance.checkpoints", target)).checkpoints,
  };
}

export async function project({
  respond = obedient,
  start = embedded,
  workdir = gitRepo({ "a.txt": "a0" }),
  agents = [],
  row = {},
  ...options
} = {}) {
  const model = await mockModel(respond, options);
  const config = { ...model.config, agents: [{ name: "dev", kind: "builtin", ...row }, ...agents] };
  return { ...rewindApi(await start(config, { workdir, session: { permissions: "full" } })), model };
}
