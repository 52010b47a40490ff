import * as z from "zod";
import { boolean, inSession, method, number, optionalString, scoped, string } from "../common.ts";
import { rosterRow } from "../views.ts";

/** Where to look at the roster from: a session, a directory, or (with neither) the home alone. */
export const inPlace = { ...inSession, workdir: optionalString, env: z.record(string, string).optional() };

const projectFile = z.object({ path: string, sha256: string });

export const systemMethods = {
  "system.hello": scoped(
    method(
      "Greets the host. Optional.",
      { client_version: optionalString },
      { server_version: string, server_capabilities: z.array(string) },
    ),
  ),
  "system.ping": scoped(method("Checks that the host answers.", {}, { pong: boolean, server_time_ms: number })),
  "system.version": scoped(method("The host's version.", {}, { server_version: string, schema_version: string })),
  "system.status": method("The host's process, its load, and what is wrong with its files.", inPlace, {
    pid: number,
    home: string,
    open_sessions: number,
    busy_sessions: number,
    journal_syncs: number.describe("Of the open sessions."),
    notices: z.array(string),
  }),
  "system.shutdown": method("Stops the host. Work is suspended, not cancelled.", {}, { ok: boolean }),
  "rpc.discover": scoped({
    summary: "The OpenRPC document.",
    params: z.object({}),
    result: z.record(string, z.unknown()),
  }),
  "models.list": scoped(
    method("The models at hand, and the roles that each has.", inPlace, {
      models: z.array(z.object({ id: string, provider: string, ready: boolean, roles: z.array(string) })),
    }),
  ),
  "models.call": method("Sends each model one small request with a tool, which it should call.", inPlace, {
    models: z.array(z.object({ id: string, ms: number, problem: optionalString })),
  }),
  "subagents.list": scoped(method("The roster, without starting any agent.", inPlace, { rows: z.array(rosterRow) })),
  "subagents.probe": method("The roster, after starting each agent to see if it answers.", inPlace, {
    rows: z.array(rosterRow),
  }),
  "trust.list": method(
    "A project's config, agent and workflow files, and which of them are trusted as they stand.",
    { workdir: string },
    { files: z.array(projectFile.extend({ trusted: boolean, content: string })) },
  ),
  "trust.accept": method(
    "Trusts these files while they have this content.",
    { files: z.array(projectFile) },
    { trusted: number },
  ),
};
