import { scheduleTools } from "../../protocol/methods/schedules.ts";
import type { RunningTurn } from "../core/turn/turn.ts";
import { scheduleIdIn } from "../features/schedules/schedule.ts";

/** Some tools are for one agent, or one kind of turn, and would only fill the others' context. */
export function isOffered(name: string, { agent, isHost, options, task: { facts } }: RunningTurn): boolean {
  if (options.research) return name === "research" && !options.research.leaf;
  if (agent.kind === "builtin" && agent.tools?.includes(name)) return true;
  // An outside agent reads its list of tools once, before any loop.
  if (name.startsWith("loop_") && agent.kind === "builtin")
    return facts.kind === "wake" && Boolean(scheduleIdIn(facts.key));
  if (name in scheduleTools) return facts.depth === 0;
  const onlyLooks = name === "ops_campaigns" || name === "ops_tune_status";
  return !name.startsWith("ops_") || agent.name === "oncall" || (onlyLooks && isHost);
}

/** Of the tools that a builtin agent is offered, those that it needs often enough to have in every request. */
export function isEveryday(name: string, { agent, isHost }: RunningTurn): boolean {
  if (name.startsWith("ops_")) return agent.name === "oncall";
  if (name.startsWith("loop_") || name === "send_message") return true;
  return isHost && ["run_subagent_dag", "workflow", "research"].includes(name);
}

/** A model outside the host runs no campaign, and has no conversation here for a loop to repeat in. */
export function isOfferedOutside(name: string): boolean {
  return name === "ops_campaigns" || name === "ops_tune_status" || !/^(ops_|loop_|create_loop$)/.test(name);
}
