import { researchTools } from "../../../protocol/methods/research.ts";
import { brief, hostTools, type Listing, TASK_HINT } from "../../tools/tool.ts";
import type { Feature } from "../feature.ts";
import { researchHandlers } from "./tools.ts";

const LISTINGS: Record<keyof typeof researchTools, Listing> = {
  research: {
    listedFor: ({ isHost }) => isHost,
    brief: brief(
      "Have a read-only agent answer a question that takes a lot of reading, and wait for its summary.",
      researchTools.research.params,
      { task: TASK_HINT, depth: "", web: "Let it fetch addresses that the task gives." },
    ),
  },
  background: {
    brief: brief(
      "Like research, but it returns at once, and the result arrives by itself.",
      researchTools.background.params,
      { task: TASK_HINT, web: "" },
    ),
  },
};

export const research: Feature = {
  tools: hostTools(researchTools, researchHandlers, (name) => LISTINGS[name]),
  onlyTools: ({ options }) => options.research && (options.research.leaf ? [] : ["research"]),
};
