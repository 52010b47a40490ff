import type { ToolName } from "../../protocol/methods.ts";
import { oncallToolHandlers } from "../features/oncall/tools.ts";
import { researchHandlers } from "../features/research/tools.ts";
import { scheduleToolHandlers } from "../features/schedules/tools.ts";
import { playbookToolHandlers } from "../runs/formats/playbook/tools.ts";
import { scriptToolHandlers } from "../runs/formats/script/tools.ts";
import { workflowToolHandlers } from "../runs/tools.ts";
import { delegatingTools } from "./delegation.ts";
import { messagingHandlers } from "./messaging.ts";
import type { HostTools } from "./tool.ts";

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
