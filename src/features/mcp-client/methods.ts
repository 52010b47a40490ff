import type { McpServerConfig } from "../../../protocol/config.ts";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import type { mcpMethods } from "../../../protocol/methods/mcp.ts";
import type { ParsedParams } from "../../../protocol/methods.ts";
import { redact } from "../../config/environment.ts";
import { withVariables } from "../../config/mcp-variables.ts";
import type { Services } from "../../core/session/services.ts";
import { placeOf } from "../../server/methods/system.ts";
import type { Handlers, Request } from "../../server/request.ts";
import type { Place } from "./connection.ts";
import { loginsOf } from "./credentials.ts";
import type { PendingLogin } from "./login.ts";
import { entryNamed } from "./servers.ts";

/** Each host's latest sign-in to each server, by its name. */
const pendingLogins = new WeakMap<Services, Map<string, PendingLogin>>();

export const pendingOn = (services: Services) => pendingLogins.getOrInsert(services, new Map());

function serversAt(params: ParsedParams<"mcp.list">, request: Request) {
  const { setup, env, workdir } = placeOf(params, request);
  const { services } = request.host;
  const secrets = [...setup.secrets];
  const place: Place = {
    services,
    config: setup.config,
    env,
    workdir,
    project: workdir,
    mask: (more) => secrets.push(...more),
  };
  const entries = setup.config.mcpServers ?? {};
  return {
    entries,
    /** Its errors name the server, and hold no secret. */
    async use<T>(name: string, work: (place: Place, entry: McpServerConfig) => Promise<T>): Promise<T> {
      const entry = entryNamed(entries, name);
      try {
        return await work(place, withVariables(entry, env, workdir));
      } catch (error) {
        const cause = redact(messageOf(error), secrets);
        throw new RookeryError("config_validation_error", `The MCP server "${name}" failed: ${cause}`);
      }
    },
  };
}

export const mcpHandlers: Handlers<keyof typeof mcpMethods> = {
  async "mcp.list"(params, request) {
    const { entries, use } = serversAt(params, request);
    const probes = Object.entries(entries).map(async ([name, { disabled }]) => {
      if (disabled) return { name, status: "disabled" as const };
      const { McpConnection } = await import("./connection.ts");
      try {
        const connection = await use(name, (place, entry) => McpConnection.open(place, name, entry));
        await connection.close();
        return { name, status: "ready" as const, tools: connection.tools.length };
      } catch (error) {
        return { name, status: "failed" as const, problem: messageOf(error) };
      }
    });
    return { servers: await Promise.all(probes) };
  },

  async "mcp.login"(params, request) {
    const pending = pendingOn(request.host.services);
    pending.get(params.name)?.cancel();
    const login = await serversAt(params, request).use(params.name, (await import("./login.ts")).beginLogin);
    pending.set(params.name, login);
    return { url: login.url };
  },

  async "mcp.wait_login"({ name }, request) {
    const login = pendingOn(request.host.services).get(name);
    if (!login) throw new RookeryError("not_found", `No sign-in to "${name}" was begun.`);
    const problem = await login.outcome;
    return { ok: !problem, problem };
  },

  "mcp.logout": (params, request) =>
    serversAt(params, request).use(params.name, async ({ services }, { url = "" }) => {
      const logins = loginsOf(services);
      const ok = logins.get(url) !== undefined;
      if (ok) logins.update({ [url]: undefined });
      return { ok };
    }),
};
