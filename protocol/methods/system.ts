import * as z from "zod";
import { count, flag, inSession, method, optionalText, scoped, text } from "../common.ts";
import { rosterRow } from "../views.ts";

/** Where to look at the roster from: a session, a directory, or (with neither) the home alone. */
export const inPlace = { ...inSession, workdir: optionalText, env: z.record(text, text).optional() };

const projectFile = z.object({ path: text, sha256: text });

export const systemMethods = {
  "system.hello": scoped(
    method(
      "Greets the host. Optional.",
      { client_version: optionalText },
      { server_version: text, server_capabilities: z.array(text) },
    ),
  ),
  "system.ping": scoped(method("Checks that the host answers.", {}, { pong: flag, server_time_ms: count })),
  "system.version": scoped(method("The host's version.", {}, { server_version: text, schema_version: text })),
  "system.status": method("The host's process, its load, and what is wrong with its files.", inPlace, {
    pid: count,
    home: text,
    open_sessions: count,
    busy_sessions: count,
    journal_syncs: count.describe("Of the open sessions."),
    notices: z.array(text),
  }),
  "system.shutdown": method("Stops the host. Work is suspended, not cancelled.", {}, { ok: flag }),
  "rpc.discover": scoped({
    summary: "The OpenRPC document.",
    params: z.object({}),
    result: z.record(text, z.unknown()),
  }),
  "models.list": scoped(
    method("The models at hand, and the roles that each has.", inPlace, {
      models: z.array(z.object({ id: text, provider: text, ready: flag, roles: z.array(text) })),
    }),
  ),
  "models.call": method("Sends each model one small request with a tool, which it should call.", inPlace, {
    models: z.array(z.object({ id: text, ms: count, problem: optionalText })),
  }),
  "subagents.list": scoped(method("The roster, without starting any agent.", inPlace, { rows: z.array(rosterRow) })),
  "subagents.probe": method("The roster, after starting each agent to see if it answers.", inPlace, {
    rows: z.array(rosterRow),
  }),
  "trust.list": method(
    "A project's config, agent and workflow files, and which of them are trusted as they stand.",
    { workdir: text },
    { files: z.array(projectFile.extend({ trusted: flag, content: text })) },
  ),
  "trust.accept": method(
    "Trusts these files while they have this content.",
    { files: z.array(projectFile) },
    { trusted: count },
  ),
};
