import type { RewindPlan } from "../methods/rewind.ts";
import { plural } from "./text.ts";

export const CONVERSATION_TEXT: Record<RewindPlan["conversation"], string> = {
  whole: "The agent keeps the whole conversation up to that point.",
  native: "The agent forks its own conversation at that point, or gets a brief of it if it can't.",
  brief: "The agent gets a brief of the conversation up to that point.",
};

export function rewindText({ checkpoint, summary, turns_undone, conversation }: RewindPlan): string {
  const undone = turns_undone ? ` That undoes ${plural(turns_undone, "turn")}.` : "";
  return `Back to ${checkpoint} (${summary}).${undone} ${CONVERSATION_TEXT[conversation]}`;
}
