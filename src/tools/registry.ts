import { delegationTools } from "../../protocol/methods/delegation.ts";
import { messagingTools } from "../../protocol/methods/messaging.ts";
import { playbookTools } from "../../protocol/methods/playbooks.ts";
import { scriptTools } from "../../protocol/methods/scripts.ts";
import { workflowTools } from "../../protocol/methods/workflow-tool.ts";
import { LISTINGS } from "./briefs.ts";
import { delegatingTools } from "./delegation.ts";
import { messagingHandlers } from "./messaging.ts";
import { playbookToolHandlers } from "./playbooks.ts";
import { scriptToolHandlers } from "./scripts.ts";
import { hostTools, type Tool, type ToolProvider } from "./tool.ts";
import { workflowToolHandlers } from "./workflow.ts";

const OWN = hostTools(
  { ...delegationTools, ...messagingTools, ...workflowTools, ...scriptTools, ...playbookTools },
  { ...delegatingTools, ...messagingHandlers, ...workflowToolHandlers, ...scriptToolHandlers, ...playbookToolHandlers },
  (name) => LISTINGS[name],
);

/** The host's own tools, and those of its features. */
export function toolRegistry(features: readonly ToolProvider[]): ReadonlyMap<string, Tool> {
  return new Map([OWN, ...features.map(({ tools }) => tools ?? {})].flatMap(Object.entries));
}
