// What a worker is told of a turn, and what the host keeps of an instance that lives on a worker.
import { readFile } from "node:fs/promises";
import { basename, relative } from "node:path";
import { commonTools } from "../../../config/tool-aliases.ts";
import type { Agent, InstanceContext } from "../../../core/session/backend.ts";
import { HANDOFF } from "../../../core/state/entries.ts";
import { lineage, type Task } from "../../../core/state/state.ts";
import type { RunningTurn } from "../../../core/turn/turn.ts";
import { gitIn } from "../../workspaces/worktrees.ts";
import type { Assignment, RemoteContext } from "../transport/wire.ts";

/** The instance's memory on the host. The conversation itself is the worker's. */
export interface WorkerAffinity {
  worker: string;
  name: string;
  conversation: string;
  /** The task that began it. */
  task: string;
  steerable?: boolean;
}

export function affinityOf(instanceContext: InstanceContext): WorkerAffinity | undefined {
  return (instanceContext.recall().at(-1) as WorkerAffinity | null | undefined) ?? undefined;
}

export function remoteContext(
  { agent, mode, model, agentMode, tier }: InstanceContext,
  conversation: string,
): RemoteContext {
  return { agent: agent.basedOn ?? agent.name, conversation, mode, model, agentMode, tier };
}

function startedByModel(task: Task): boolean {
  const line = lineage(task);
  return line.some(({ facts }) => (facts.replyTo ?? HANDOFF) !== HANDOFF) || (line.at(-1)?.facts.depth ?? 0) > 1;
}

/** The parts of an assignment that come from the host's disk. */
export async function attachmentsOf(turn: RunningTurn): Promise<Pick<Assignment, "media" | "checkout">> {
  const tree = turn.task.worktree;
  const read = async (path: string) => ({ name: basename(path), base64: await readFile(path, "base64") });
  return {
    media: await Promise.all((turn.options.media ?? []).map(read)),
    checkout: tree && {
      commit: await gitIn(turn.session, tree.path).run("rev-parse", "HEAD"),
      folder: relative(tree.path, tree.workdir),
    },
  };
}

export function assignmentOf(turn: RunningTurn, host: string, lease: string): Omit<Assignment, "media"> {
  const { agent, task } = turn;
  const { mcps = agent.mcps, mcpServers = {}, maxToolCalls, writable, sampling, anyAgent, exactModel } = turn.options;
  if (Object.keys(mcpServers).length)
    throw new Error(
      "A worker takes no commands from a host. Put these MCP servers in its config, and name them in mcps.",
    );
  const tools = commonTools([turn.options.tools, (agent as Agent<"remote">).tools, task.facts.tools]);
  return {
    ...remoteContext(turn, affinityOf(turn)?.conversation ?? lease),
    anyAgent,
    host,
    lease,
    turn: turn.record.id,
    task: task.id,
    label: task.facts.label || task.id,
    prompt: turn.prompt,
    preamble: turn.preamble,
    steers: turn.steers,
    direct: task.facts.depth === 0,
    byModel: startedByModel(task),
    options: { systemPrompt: agent.systemPrompt, mcps, tools, writable, maxToolCalls, sampling, exactModel },
  };
}
