import type { ToolName } from "../../protocol/methods.ts";
import { delegatingTools } from "./delegating.ts";
import { oncallToolHandlers } from "./oncall.ts";
import { playbookToolHandlers } from "./playbooks.ts";
import { messagingHandlers } from "./research/messaging.ts";
import { researchHandlers } from "./research/research.ts";
import { scheduleToolHandlers } from "./schedules.ts";
import { scriptToolHandlers } from "./scripts.ts";
import type { HostTools } from "./tool.ts";
import { workflowToolHandlers } from "./workflow.ts";

export const hostTools: HostTools<ToolName> = {
  ...delegatingTools,
  ...oncallToolHandlers,
  ...scheduleToolHandlers,
  ...workflowToolHandlers,
  ...scriptToolHandlers,
  ...playbookToolHandlers,
  ...researchHandlers,
  ...messagingHandlers,
};
