import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { parseEnv } from "node:util";
import { messageOf } from "../../../protocol/errors.ts";
import type { systemMethods } from "../../../protocol/methods/system.ts";
import { methods, type ParsedParams } from "../../../protocol/methods.ts";
import { openRpcDocument } from "../../../protocol/openrpc.ts";
import { SCHEMA_VERSION, VERSION } from "../../../protocol/version.ts";
import type { RosterRow } from "../../../protocol/views.ts";
import { listModels } from "../../agents/models.ts";
import { redact, secretsOfServer } from "../../config/environment.ts";
import { serversOnFile } from "../../config/load.ts";
import { withVariables } from "../../config/mcp-variables.ts";
import { serverFiles } from "../../config/server-files.ts";
import { isBusy } from "../../core/lifecycle/session-index.ts";
import { existingDirectory } from "../../core/lifecycle/session-manager.ts";
import type { Probe } from "../../core/session/backend.ts";
import { Quotas } from "../../core/task/quotas.ts";
import { bareEnv } from "../../core/turn/instance-context.ts";
import type { Handlers, Request } from "../request.ts";

type InPlace = ParsedParams<"subagents.list">;

export function placeOf(params: InPlace, request: Request) {
  if (request.namesSession) {
    const { setup, state, env } = request.freshSession;
    return { setup, workdir: state.workdir, env };
  }
  const { services } = request.host;
  const env = params.env ?? request.host.env;
  const workdir = params.workdir && existingDirectory(params.workdir);
  return { setup: services.setup(workdir, env), workdir: workdir ?? services.home.root, env };
}

async function roster(params: InPlace, request: Request, start: boolean): Promise<{ rows: RosterRow[] }> {
  const { services } = request.host;
  const { setup, workdir, env } = placeOf(params, request);
  const rows = [...setup.agents.values()].map(async (agent): Promise<RosterRow> => {
    const enabled = agent.enabled !== false;
    const probe: Probe = await (await services.backend(agent.kind)).probe(
      bareEnv(services, setup, agent, workdir, env),
      start && enabled && !agent.basedOn,
    );
    const refused =
      agent.refusal ?? (probe.status !== "missing" && Quotas.problemOf(services, request.host.sessions.open, agent));
    return {
      name: agent.name,
      kind: agent.kind,
      description: agent.description ?? "",
      enabled,
      stateful: agent.stateful,
      steerable: probe.steerable,
      sandboxed: ("sandbox" in agent && Boolean(agent.sandbox)) || undefined,
      confined: agent.confined || Boolean(agent.readOnly),
      default: agent === setup.host && !agent.unavailable,
      probe_status: refused ? "attention" : probe.status,
      probe_detail: refused || [probe.detail, ...(agent.notes ?? [])].join(" "),
      notes: agent.notes?.length ? agent.notes : undefined,
      model: probe.model ?? agent.model,
    };
  });
  return { rows: await Promise.all(rows) };
}

function setupNotices(params: InPlace, request: Request): readonly string[] {
  try {
    return placeOf(params, request).setup.notices;
  } catch (error) {
    return [messageOf(error)];
  }
}

export const systemHandlers: Handlers<keyof typeof systemMethods> = {
  "system.hello": () => ({
    server_version: VERSION,
    server_capabilities: [...new Set(Object.keys(methods).map((name) => name.split(".", 1).join("")))],
  }),
  "system.ping": () => ({ pong: true, server_time_ms: Date.now() }),
  "system.version": () => ({ server_version: VERSION, schema_version: SCHEMA_VERSION }),
  "system.status"(params, request) {
    const { sessions, services } = request.host;
    return {
      pid: process.pid,
      home: services.home.root,
      open_sessions: sessions.open.length,
      busy_sessions: sessions.open.filter(({ state }) => isBusy(state)).length,
      journal_syncs: sessions.open.reduce((sum, { journal }) => sum + journal.syncCount, 0),
      notices: [...sessions.notices, ...setupNotices(params, request)],
    };
  },
  "system.shutdown"(_params, { host }) {
    // The answer goes out first.
    setImmediate(host.shutDown);
    return { ok: true };
  },
  "rpc.discover": openRpcDocument,
  "models.list"(params, request) {
    const { setup, env } = placeOf(params, request);
    return { models: listModels(setup.config, env) };
  },
  async "models.call"(params, request) {
    const { setup, env } = placeOf(params, request);
    const { callModels } = await import("../../agents/builtin/test-call.ts");
    const models = await callModels(setup.config, env);
    return {
      models: models.map((each) => ({ ...each, problem: each.problem && redact(each.problem, setup.secrets) })),
    };
  },
  "subagents.list": (params, request) => roster(params, request, false),
  "subagents.probe": (params, request) => roster(params, request, true),
  "trust.list"(params, { host }) {
    const workdir = existingDirectory(params.workdir);
    const { home, trust } = host.services;
    const servers = serversOnFile(home, workdir).map((entry) => withVariables(entry, host.env, workdir, ""));
    const envFiles = servers.flatMap(({ envFile }) => (envFile ? [resolve(workdir, envFile)] : []));
    const masked = (text: string) => redact(text, secretsOfServer({ env: parseEnv(text) as Record<string, string> }));
    const files = trust.list(
      workdir,
      servers.flatMap((entry) => serverFiles(entry, workdir)),
    );
    return {
      files: files.map((file) => (envFiles.includes(file.path) ? { ...file, content: masked(file.content) } : file)),
    };
  },
  "trust.accept"({ files }, { host }) {
    const present = files.filter(({ path }) => existsSync(path));
    host.services.trust.accept(present);
    return { trusted: present.length };
  },
};
