import type * as z from "zod";
import { inSession, type Method } from "./common.ts";
import { agentMethods } from "./methods/agents.ts";
import { clusterMethods } from "./methods/cluster.ts";
import { delegationTools } from "./methods/delegation.ts";
import { grantMethods } from "./methods/grants.ts";
import { instanceMethods } from "./methods/instances.ts";
import { mcpMethods } from "./methods/mcp.ts";
import { messagingTools } from "./methods/messaging.ts";
import { oncallMethods, oncallTools } from "./methods/oncall/index.ts";
import { playbookMethods, playbookTools } from "./methods/playbooks.ts";
import { projectSetupMethods } from "./methods/project-setup.ts";
import { researchTools } from "./methods/research.ts";
import { reviewMethods } from "./methods/review.ts";
import { rewindMethods } from "./methods/rewind.ts";
import { sandboxMethods } from "./methods/sandbox.ts";
import { scheduleMethods, scheduleTools } from "./methods/schedules.ts";
import { scriptTools } from "./methods/scripts.ts";
import { searchMethods } from "./methods/search.ts";
import { sessionMethods } from "./methods/sessions.ts";
import { panelMethods } from "./methods/settings.ts";
import { storageMethods } from "./methods/storage.ts";
import { systemMethods } from "./methods/system.ts";
import { toolboxMethods } from "./methods/toolbox.ts";
import { turnMethods } from "./methods/turn.ts";
import { workMethods } from "./methods/work.ts";
import { workflowTools } from "./methods/workflow-tool.ts";
import { workflowMethods } from "./methods/workflows.ts";
import { worktreeMethods } from "./methods/worktrees.ts";

/** The host's tools. Each is also the method `tools.NAME`. */
export const tools = {
  ...delegationTools,
  ...oncallTools,
  ...scheduleTools,
  ...workflowTools,
  ...scriptTools,
  ...playbookTools,
  ...researchTools,
  ...messagingTools,
};

export type ToolName = keyof typeof tools;
export type ToolArguments<Name extends ToolName> = z.output<(typeof tools)[Name]["params"]>;
export type ToolResult<Name extends ToolName> = z.output<(typeof tools)[Name]["result"]>;

type WithSession<Schema> = Schema extends z.ZodObject<infer Shape> ? z.ZodObject<Shape & typeof inSession> : never;

type ToolMethods = {
  [Name in ToolName as `tools.${Name}`]: {
    summary: string;
    params: WithSession<(typeof tools)[Name]["params"]>;
    result: (typeof tools)[Name]["result"];
  };
};

const toolMethods = Object.fromEntries(
  Object.entries<Method>(tools).map(([name, tool]) => [
    `tools.${name}`,
    { ...tool, params: tool.params.extend({ ...inSession, ...tool.params.shape }), scoped: true },
  ]),
) as unknown as ToolMethods;

export const methods = {
  ...systemMethods,
  ...projectSetupMethods,
  ...sandboxMethods,
  ...sessionMethods,
  ...grantMethods,
  ...turnMethods,
  ...toolboxMethods,
  ...storageMethods,
  ...instanceMethods,
  ...panelMethods,
  ...workMethods,
  ...oncallMethods,
  ...clusterMethods,
  ...scheduleMethods,
  ...workflowMethods,
  ...playbookMethods,
  ...worktreeMethods,
  ...reviewMethods,
  ...rewindMethods,
  ...searchMethods,
  ...agentMethods,
  ...mcpMethods,
  ...toolMethods,
};

export type MethodName = keyof typeof methods;
export type Params<Name extends MethodName> = z.input<(typeof methods)[Name]["params"]>;
export type ParsedParams<Name extends MethodName> = z.output<(typeof methods)[Name]["params"]>;
export type Result<Name extends MethodName> = z.output<(typeof methods)[Name]["result"]>;

type NeedsNothing = { [Name in MethodName]: Record<never, never> extends Params<Name> ? Name : never }[MethodName];

export interface Call {
  <Name extends MethodName>(method: Name, params: Params<Name>): Promise<Result<Name>>;
  <Name extends NeedsNothing>(method: Name): Promise<Result<Name>>;
}
