import type { MethodName } from "../../protocol/methods.ts";
import type { AgentType } from "../agents/agent-types.ts";
import type { Agent, Backend } from "../core/session/backend.ts";
import type { Hooks } from "../core/session/hooks.ts";
import type { Session } from "../core/session/session.ts";
import type { Handlers, HostParts } from "../server/request.ts";
import type { Route } from "../server/routes.ts";
import type { SlashCommand } from "../server/slash.ts";
import type { ToolProvider } from "../tools/tool.ts";

export interface Feature extends ToolProvider {
  methods?: Partial<Handlers<MethodName>>;
  routes?: Route[];
  slashCommands?: Record<string, SlashCommand>;
  agentTypes?: AgentType[];
  hooks?: Hooks;
  /** Runs before the host listens or opens a session. */
  start?(host: HostParts): unknown;
  /** Loads a backend. It is made just before the sessions open, so that it misses nothing of theirs. */
  backend?(host: HostParts): Promise<{ kind: Agent["kind"]; create(): Backend }>;
  /** A session has opened, and its tasks have been resumed. */
  attach?(session: Session, host: HostParts): void;
  /** Runs once the sessions have closed. */
  stop?(host: HostParts): unknown;
}
