import { inheritOptions } from "../../../protocol/task-options.ts";
import { agentOf } from "../../core/session/roster.ts";
import type { Session } from "../../core/session/session.ts";
import type { Task } from "../../core/state/state.ts";
import { startTask } from "../../core/task/start-task.ts";

/** Gives a prompt to the agent that made a change, in the same workspace and with the same permissions. */
export function followUp(session: Session, task: Task, prompt: string, label?: string): Task {
  const { handle, depth, cap, granted, tools, options } = task.facts;
  const agent = agentOf(session, task);
  const remembers = agent.stateful && session.state.instances.get(task.instance?.key ?? "") === task.instance;
  return startTask(session, {
    kind: "spawn",
    agent,
    handle: remembers ? handle : undefined,
    prompt: remembers ? prompt : `Your task was:\n\n${session.promptAt(task.ref)}\n\n${prompt}`,
    label,
    options: inheritOptions(options, { continues: task.worktree && task.id }),
    origin: { depth: Math.max(depth, 1), cap, granted, tools },
  });
}
