import { statSync } from "node:fs";
import { resolve } from "node:path";
import { overLimit, RookeryError } from "../../protocol/errors.ts";
import type { ParsedParams, Result } from "../../protocol/methods.ts";
import { readablePath } from "../core/session/paths.ts";
import { agentFor } from "../core/session/roster.ts";
import { HOW_TO_CONNECT, usableAgent } from "../core/session/services.ts";
import type { Session } from "../core/session/session.ts";
import { unenforceable } from "../core/state/budgets.ts";
import { HANDOFF, HOST, type Origin } from "../core/state/entries.ts";
import { narrower } from "../core/state/modes.ts";
import { type Instance, instanceKey, type Task } from "../core/state/state.ts";
import { checkMessageSize, checkStateful, startTask } from "../core/task/start-task.ts";
import { accessFor, type Caller, grantUnconfined, originFor } from "../core/turn/caller.ts";
import { steer } from "../core/turn/steering.ts";
import { reachOf } from "../tools/call-key.ts";
import type { Request } from "./request.ts";
import { commandAgent } from "./slash.ts";

type Params = ParsedParams<"turn.send">;
type Sent = Result<"turn.send">;

function sent(task: Task): Sent {
  const { instance } = task;
  const isFirst = instance && instance.key !== HOST && (instance.turns[0]?.task ?? instance.open[0]) === task;
  return { turn_id: task.id, task_id: task.id, accepted: true, new_instance: isFirst || undefined };
}

/** The turns that a new one would wait behind. A delegated task that only waits for a slot is not among them. */
export function occupants(instance: Instance | undefined): Task[] {
  return (instance?.open ?? []).filter(
    (task) => task.turns.at(-1)?.status === "running" || (task.status === "queued" && task.facts.depth === 0),
  );
}

function mediaPaths(session: Session, caller: Caller, media: string[] = []): string[] {
  const { messageBytes } = session.setup.config.limits;
  let bytes = 0;
  return media.map((given) => {
    const path = caller.agent ? readablePath(reachOf(session, caller), given) : resolve(session.state.workdir, given);
    const stat = statSync(path, { throwIfNoEntry: false });
    if (!stat?.isFile()) throw new RookeryError("invalid_params", `media: there is no file ${path}.`);
    session.secrets.addFile(path);
    bytes += stat.size;
    if (bytes > messageBytes) throw overLimit("messageBytes", messageBytes, "The media are too large");
    return path;
  });
}

function alreadySent({ state }: Session, key = ""): Sent | undefined {
  const steered = state.steerKeys.get(key);
  if (steered) return { turn_id: steered.turn.id, task_id: steered.turn.task.id, accepted: true, steer_id: steered.id };
  const task = state.keys.get(key);
  return task?.is === "task" ? sent(task) : undefined;
}

function hostAgent({ setup }: Session) {
  if (!setup.host.unavailable) return usableAgent(setup, setup.host.name);
  const help = setup.host.unavailable.includes(HOW_TO_CONNECT) ? " Slash commands work without one: try /help." : "";
  throw new RookeryError("model_not_available", setup.host.unavailable + help);
}

export async function sendTurn(params: Params, request: Request): Promise<Sent> {
  const { content, target, busy, permissions, budget } = params;
  const session = request.freshSession;
  const caller = request.callerIn(session);
  const key = params.idempotency_key && `client:${params.idempotency_key}`;
  const earlier = alreadySent(session, key);
  if (earlier) return earlier;
  if (!target && caller.agent) throw new RookeryError("forbidden", "Only the user talks to the host. Name a target.");
  checkMessageSize(session, content, "The message");
  const command = target ? undefined : commandAgent(content, request.host.call, session.id, { permissions, budget });
  if (command)
    return sent(startTask(session, { kind: "command", agent: command, prompt: content, origin: { depth: 0, key } }));

  const agent = target ? agentFor(session, target.agent, target) : hostAgent(session);
  checkStateful(agent);
  const handle = target?.handle ?? HOST;
  const lane = instanceKey(agent.name, handle);
  const media = mediaPaths(session, caller, params.media);
  if (caller.agent) await grantUnconfined(caller, [agent]);
  if (busy === "inject" && !media.length) {
    const steered = await steer(session, lane, content, { key, caller });
    if (steered.status === "injected")
      return { turn_id: steered.turn.id, task_id: steered.turn.task.id, accepted: true, steer_id: steered.id };
  }
  const instance = session.state.instances.get(lane);
  if (!busy && occupants(instance).length) {
    throw new RookeryError(
      "turn_in_progress",
      `${target ? lane : "The host"} is in a turn. Steer it, send with busy: "queue", or cancel it.`,
    );
  }
  const asked: Origin = caller.agent
    ? originFor(session, caller, permissions)
    : { ...accessFor(session, caller, permissions), depth: 0, replyTo: target && HANDOFF };
  // An instance keeps the limit that it was made with, unless the user names a mode for this turn.
  const cap = instance?.cap && !permissions ? narrower(instance.cap, asked.cap) : asked.cap;
  const origin = { ...asked, cap, key, budget };
  const repeat = alreadySent(session, key);
  if (repeat) return repeat;
  const task = startTask(session, {
    kind: caller.agent ? "spawn" : "chat",
    agent,
    handle,
    prompt: content,
    origin,
    options: media.length ? { media } : undefined,
  });
  for (const text of unenforceable([budget, session.state.budget], agent)) session.append({ type: "notice", text });
  return sent(task);
}
