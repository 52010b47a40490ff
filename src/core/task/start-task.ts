import { overLimit, RookeryError } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { inheritOptions, type TaskOptions } from "../../../protocol/task-options.ts";
import { redact } from "../../config/environment.ts";
import { commonTools } from "../../config/tool-aliases.ts";
import { askForJson } from "../../lib/json-output.ts";
import type { Agent } from "../session/backend.ts";
import { cancel } from "../session/cancel.ts";
import { agentOf, PATHS_STAY_HERE } from "../session/roster.ts";
import { usableAgent } from "../session/services.ts";
import type { Session } from "../session/session.ts";
import { checkBudgets } from "../state/budgets.ts";
import type { Origin, TaskFacts } from "../state/entries.ts";
import { modeOf, narrower } from "../state/modes.ts";
import { type Instance, instanceKey, type Task } from "../state/state.ts";
import { checkConfinement } from "../turn/caller.ts";
import { handOver, obstacleTo } from "./hand-over.ts";
import { Quotas } from "./quotas.ts";
import { TaskRunner } from "./task-runner.ts";
import { correctionPrompt } from "./verdicts.ts";

export interface TaskRequest {
  kind: TaskFacts["kind"];
  agent: Agent;
  prompt: string;
  origin: Origin;
  /** The instance to use or make. Without it, a stateful agent gets a new one. */
  handle?: string;
  label?: string;
  options?: TaskOptions;
  /** The options are all that it has, whatever its instance had before. */
  replacesOptions?: boolean;
}

export function checkMessageSize(session: Session, text: string, what: string): void {
  const { messageBytes } = session.setup.config.limits;
  if (text.length * 3 <= messageBytes || Buffer.byteLength(text) <= messageBytes) return;
  throw overLimit("messageBytes", messageBytes, `${what} is too long`);
}

export function checkStateful(agent: Agent): void {
  if (agent.stateful) return;
  throw new RookeryError(
    "config_validation_error",
    `"${agent.name}" is stateless, so it has no instances. Spawn a task on it.`,
  );
}

/** A handle that no instance of this agent has: the node's name where it can be, else a short id. */
export function freeHandle(session: Session, agent: Agent, id: string, preferred?: string): string {
  const short = id.slice(session.id.length + 1);
  const usable = preferred && /^\w[\w-]{0,63}$/.test(preferred) ? preferred : short;
  return session.state.instances.has(instanceKey(agent.name, usable)) ? `${usable}-${short}` : usable;
}

/** An instance keeps the mode and tools that it was limited to. Only a person's own turn can name another mode. */
function withinInstance(instance: Instance, { kind, origin }: TaskRequest): Origin {
  const first = instance.turns[0]?.task ?? instance.latest;
  const cap = instance.cap && !(kind === "chat" && origin.cap) ? narrower(instance.cap, origin.cap) : origin.cap;
  return { ...origin, cap, tools: commonTools([first?.facts.tools, origin.tools]) };
}

/** The one way that any work reaches an agent. It is journaled when this returns, and then runs by itself. */
export function startTask(session: Session, request: TaskRequest): Task {
  const { kind, agent, handle } = request;
  const { state } = session;
  const instance = handle === undefined ? undefined : state.instances.get(instanceKey(agent.name, handle));
  const { pool, isolation } = agent;
  const given =
    pool || isolation
      ? { ...request.options, ...(pool && { pool }), ...(isolation && { isolation }) }
      : request.options;
  const options = request.replacesOptions ? given : inheritOptions(instance?.options, given);
  if (agent.pool && options?.readable?.length)
    throw new RookeryError("config_validation_error", `The prompt holds a path, and ${PATHS_STAY_HERE}`);
  const origin = instance ? withinInstance(instance, request) : request.origin;
  const prompt = options?.schema ? `${request.prompt}\n\n${askForJson(options.schema)}` : request.prompt;
  checkMessageSize(session, prompt, "The prompt");
  checkConfinement(agent, modeOf(origin, state.mode));
  if (handle !== undefined) checkStateful(agent);
  const parent = state.work.get(origin.parent ?? origin.sponsor ?? "");
  if (kind !== "command") checkBudgets(state, parent, origin.depth > 0 ? 1 : 0);
  const id = session.newId("t");
  const facts: TaskFacts = {
    id,
    kind,
    agent: agent.name,
    handle: handle ?? (agent.stateful ? freeHandle(session, agent, id, origin.node) : undefined),
    // A label goes on into lists, notifications and commit messages.
    label: oneLine(redact(request.label || prompt, session.setup.secrets)),
    parent: origin.parent,
    replyTo: origin.replyTo,
    depth: origin.depth,
    key: origin.key,
    node: origin.node,
    cap: origin.cap,
    granted: origin.granted,
    tools: origin.tools,
    budget: origin.budget,
    sponsor: origin.sponsor,
    options,
  };
  const task = session.append({ type: "task", facts, prompt }) as Task;
  new TaskRunner(session, task, kind === "command" ? agent : undefined).run().catch(session.background);
  return task;
}

export async function resolveTask(
  session: Session,
  task: Task,
  decision: "retry" | "continue" | "abandon",
  message?: string,
): Promise<void> {
  if (!session.state.stuck.has(task)) {
    throw new RookeryError(
      "invalid_params",
      `${task.id} is ${task.status}. Only an interrupted or exception task takes a decision.`,
    );
  }
  if (decision === "abandon") {
    await cancel(session, task, message ? `Abandoned: ${message}` : "Abandoned.", { abandon: true });
    return;
  }
  if (task.facts.kind === "command")
    throw new RookeryError("invalid_params", "Abandon a slash command, and type it again.");
  const prompt = promptAfter(session, task, decision, message);
  if (prompt) checkMessageSize(session, prompt, "The prompt");
  session.append({ type: "task.status", task: task.id, status: "queued", prompt });
}

/** The user gives a task that waits, for a decision or for a quota, to another agent. */
export function handOverTask(
  session: Session,
  task: Task,
  name: string,
  decision: "retry" | "continue" | "abandon",
  message?: string,
): void {
  const refuse = (cause: string) => new RookeryError("invalid_params", cause);
  if (decision === "abandon") throw refuse("A task that is abandoned goes to no agent. Use continue or retry.");
  if (!session.state.stuck.has(task) && !session.service(Quotas).holds(task))
    throw refuse(`${task.id} is ${task.status}. Only a task that waits for a decision or a quota can be handed over.`);
  const [from, to] = [agentOf(session, task), usableAgent(session.setup, name)];
  const obstacle = obstacleTo(session, task, from, to);
  if (obstacle) throw refuse(obstacle);
  const prompt = promptAfter(session, task, task.turns.length ? decision : "retry", message);
  if (prompt) checkMessageSize(session, prompt, "The prompt");
  handOver(session, task, from, to, "The user asked for that.");
  session.append({ type: "task.status", task: task.id, status: "queued", prompt });
}

/** Undefined sends the last prompt again. */
function promptAfter(
  session: Session,
  task: Task,
  decision: "retry" | "continue",
  message?: string,
): string | undefined {
  if (task.status === "exception") {
    if (decision === "continue")
      return correctionPrompt(session, task, message || `That is not done yet. ${task.error}`);
    return [session.promptAt(task.ref), message].filter(Boolean).join("\n\n");
  }
  const note = message || (decision === "continue" ? "You were cut off. Check what is already done, then finish." : "");
  // The task is said again, since a cut-off agent may never have heard it.
  return note ? `${session.promptAt(task.prompt)}\n\n${note}` : undefined;
}
