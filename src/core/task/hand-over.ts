// Gives a task to another agent. It keeps its id, workspace, mode and budget.
import { commonTools } from "../../config/tool-aliases.ts";
import type { Agent } from "../session/backend.ts";
import type { Session } from "../session/session.ts";
import { lineOf, wasHeard } from "../state/history.ts";
import { modeOf, narrower } from "../state/modes.ts";
import { inMainConversation, instanceKey, type Task } from "../state/state.ts";
import { isUnconfined } from "../turn/caller.ts";

/** A reviewer that goes to a fallback is still a reviewer, and still read-only. Only its model stays behind. */
function keptOf(from: Agent, { facts }: Task) {
  const { options = {} } = facts;
  const ceiling = from.readOnly ? "read-only" : from.permissions;
  const systemPrompt = [from.systemPrompt, options.systemPrompt].filter(Boolean).join("\n\n") || undefined;
  return {
    cap: ceiling ? narrower(ceiling, facts.cap) : facts.cap,
    tools: commonTools([facts.tools, from.kind === "builtin" ? from.tools : undefined]),
    options: { ...options, model: undefined, exactModel: undefined, systemPrompt, mcps: options.mcps ?? from.mcps },
  };
}

const hasHistory = (task: Task) => lineOf((task.instance ?? task).head).some(({ turn }) => wasHeard(turn));

/** Why this agent can't take the task, if it can't. */
export function obstacleTo(session: Session, task: Task, from: Agent, to: Agent): string | undefined {
  if (inMainConversation(task)) return "The main conversation can't be handed over. Use `rookery fork host`.";
  if (task.facts.options?.pool) return "A task that runs on a worker can't be handed over.";
  if (to.name === from.name) return `"${to.name}" has this task already.`;
  if (to.kind === "function" && hasHistory(task)) return `"${to.name}" can't be told what has been done so far.`;
  const mode = modeOf({ ...task.facts, ...keptOf(from, task) }, session.state.mode);
  return isUnconfined(to) && mode !== "full" ? `"${to.name}" can't be held to ${mode}.` : undefined;
}

export function handOver(session: Session, task: Task, from: Agent, to: Agent, reason: string): void {
  const { handle: before = task.id } = task.facts;
  const handle = [before, task.id].find((each) => !session.state.instances.has(instanceKey(to.name, each)));
  session.append({
    type: "task.moved",
    task: task.id,
    agent: to.name,
    handle: to.stateful ? (handle ?? session.newId("i")) : undefined,
    carries: hasHistory(task) ? from.kind === "builtin" && to.kind === "builtin" : undefined,
    ...keptOf(from, task),
  });
  const turn = task.turns.at(-1)?.id;
  const text = `${task.id} was handed over from "${from.name}" to "${to.name}". ${reason}`;
  if (turn) session.append({ type: "notice", turn, text });
}
