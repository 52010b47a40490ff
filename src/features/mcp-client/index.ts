import { messageOf } from "../../../protocol/errors.ts";
import { isRecord } from "../../../protocol/objects.ts";
import { redact } from "../../config/environment.ts";
import type { ExternalTools } from "../../core/session/hooks.ts";
import type { Feature } from "../feature.ts";
import { mcpHandlers, pendingOn } from "./methods.ts";
import { toolAction, toolName } from "./naming.ts";
import { McpServers } from "./servers.ts";
import { mcpToolsFor } from "./tools.ts";

const externalTools: ExternalTools = {
  /** Asks the server that `name` spells out, or else all. */
  async list(session, name) {
    const all = Object.entries(session.setup.config.mcpServers ?? {}).flatMap(([server, { disabled }]) =>
      disabled ? [] : [server],
    );
    const named = all.filter((server) => name.startsWith(toolName(server, "")));
    const failures: string[] = [];
    const lists = (named.length ? named : all).map(async (server) => {
      try {
        return (await session.service(McpServers).tools({ name: server })).map(({ name: tool, inputSchema }) => {
          const takes = isRecord(inputSchema.properties) ? inputSchema.properties : {};
          return { name: toolName(server, tool), server, tool, takes };
        });
      } catch (error) {
        failures.push(messageOf(error));
        return [];
      }
    });
    return { tools: (await Promise.all(lists)).flat(), failures };
  },

  prepare(session, { server, tool }, args) {
    const { secrets } = session.setup;
    return {
      action: toolAction(server, tool, args, secrets),
      async call(signal) {
        const { ok, text, structured } = await session.service(McpServers).call({ name: server }, tool, args, signal);
        if (!ok) throw new Error(redact(text, secrets));
        return JSON.parse(redact(JSON.stringify(structured ?? text), secrets));
      },
    };
  },
};

export const mcpClient: Feature = {
  methods: {
    ...mcpHandlers,
    "session.set_mcp_servers"({ servers }, { session }) {
      session.service(McpServers).added = servers;
      return { ok: true };
    },
  },
  turnTools: mcpToolsFor,
  hooks: { externalTools },
  stop({ services }) {
    for (const login of pendingOn(services).values()) login.cancel();
  },
};
