import { statSync } from "node:fs";
import { resolve } from "node:path";
import { overLimit, RookeryError } from "../../../protocol/errors.ts";
import type { turnMethods } from "../../../protocol/methods/turn.ts";
import type { ParsedParams, Result } from "../../../protocol/methods.ts";
import { readablePath } from "../../core/session/paths.ts";
import { agentFor } from "../../core/session/roster.ts";
import { HOW_TO_CONNECT, usableAgent } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import { HOST } from "../../core/state/entries.ts";
import { type Instance, inMainConversation, instanceKey, type Task, type Work } from "../../core/state/state.ts";
import { cancelFor } from "../../core/task/cancel-for.ts";
import { delegate } from "../../core/task/delegate.ts";
import { checkMessageSize, checkStateful, startTask } from "../../core/task/start-task.ts";
import { WakeUpScheduler } from "../../core/task/wake-ups.ts";
import { type Caller, USER } from "../../core/turn/caller.ts";
import { isSettled, waitFor } from "../../core/turn/wait.ts";
import { fileScopeOf } from "../../tools/call-key.ts";
import { findTask, keyOf, taskReport, usageOf } from "../../views/reports.ts";
import type { Handlers, Request } from "../request.ts";
import { commandAgent, expandCommand } from "../slash.ts";

type Params = ParsedParams<"turn.send">;
type Sent = Result<"turn.send">;

function sent(task: Task): Sent {
  const { instance } = task;
  const isFirst = instance && instance.key !== HOST && (instance.turns[0]?.task ?? instance.open[0]) === task;
  // A fork begins with a conversation.
  const inherited = (task.turns[0] ? task.turns[0].follows : instance?.head)?.turn;
  return { turn_id: task.id, task_id: task.id, accepted: true, new_instance: (isFirst && !inherited) || undefined };
}

/** The turns that a new one would wait behind. A delegated task that only waits for a slot is not among them. */
function occupants(instance: Instance | undefined): Task[] {
  return (instance?.open ?? []).filter(
    (task) => task.turns.at(-1)?.status === "running" || (task.status === "queued" && task.facts.depth === 0),
  );
}

function mediaPaths(session: Session, caller: Caller, media: string[] = []): string[] {
  const { messageBytes } = session.setup.config.limits;
  let bytes = 0;
  return media.map((given) => {
    const path = caller.agent
      ? readablePath(fileScopeOf(session, caller), given)
      : resolve(session.state.workdir, given);
    const stat = statSync(path, { throwIfNoEntry: false });
    if (!stat?.isFile()) throw new RookeryError("invalid_params", `media: there is no file ${path}.`);
    session.secrets.addFile(path);
    bytes += stat.size;
    if (bytes > messageBytes) throw overLimit("messageBytes", messageBytes, "The media are too large");
    return path;
  });
}

function hostAgent({ setup }: Session) {
  if (!setup.host.unavailable) return usableAgent(setup, setup.host.name);
  const help = setup.host.unavailable.includes(HOW_TO_CONNECT) ? " Slash commands work without one: try /help." : "";
  throw new RookeryError("model_not_available", setup.host.unavailable + help);
}

async function sendTurn(params: Params, request: Request): Promise<Sent> {
  const { content, target, busy, permissions, budget } = params;
  const session = request.freshSession;
  const caller = request.callerIn(session);
  const key = params.idempotency_key && `client:${params.idempotency_key}`;
  if (!target && caller.agent) throw new RookeryError("forbidden", "Only the user talks to the host. Name a target.");
  checkMessageSize(session, content, "The message");
  const expanded = target ? undefined : expandCommand(content, request.host, session);
  const command =
    target || expanded ? undefined : commandAgent(content, request.host, session.id, { permissions, budget });
  if (command) {
    const earlier = session.state.keys.get(key ?? "");
    if (earlier?.is === "task") return sent(earlier);
    return sent(startTask(session, { kind: "command", agent: command, prompt: content, origin: { depth: 0, key } }));
  }
  const { task, steered, notices } = await delegate(session, caller, key, () => {
    const agent = target ? agentFor(session, target.agent, target) : hostAgent(session);
    checkStateful(agent);
    const handle = target?.handle ?? HOST;
    const lane = instanceKey(agent.name, handle);
    const media = mediaPaths(session, caller, params.media);
    if (!busy && occupants(session.state.instances.get(lane)).length) {
      throw new RookeryError(
        "turn_in_progress",
        `${target ? lane : "The host"} is in a turn. Steer it, send with busy: "queue", or cancel it.`,
      );
    }
    const options = media.length ? { media } : undefined;
    const steer = busy === "inject" && !options;
    return { agent, handle, prompt: expanded ?? content, options, permissions, budget, chat: true, steer };
  });
  if (steered) return { turn_id: steered.turn.id, task_id: task.id, accepted: true, steer_id: steered.id };
  for (const text of notices) session.append({ type: "notice", text });
  return sent(task);
}

function followsFrom(first: Task, work: Work): boolean {
  return work.ref >= first.ref && (work.facts.replyTo === HOST || (work.is === "task" && inMainConversation(work)));
}

/** Calls `attend` until nothing that `matters` is open, and no wake-up is about to start. */
async function untilQuiet(
  session: Session,
  matters: (work: Work) => boolean,
  attend: (works: Work[]) => Promise<unknown>,
): Promise<void> {
  for (;;) {
    if (session.closed) throw session.closed;
    const works = [...session.state.open].filter(matters);
    if (works.length) await attend(works);
    else if (session.service(WakeUpScheduler).idle) return;
    else await session.service(WakeUpScheduler).started();
  }
}

export const turnHandlers: Handlers<keyof typeof turnMethods> = {
  "turn.send": sendTurn,

  async "turn.cancel"({ target, keep_queued }, request) {
    const { session } = request;
    const instance = session.state.instances.get(target ? keyOf(session, target) : HOST);
    // A person's turn that waits for its children is not on the lane, but is still what they mean.
    const waiting = instance?.open.filter(({ facts, status }) => facts.depth === 0 && status === "running") ?? [];
    const all = [...new Set([...occupants(instance), ...waiting])];
    const queued = keep_queued ? all.filter(({ facts, turns }) => facts.kind === "chat" && !turns.length) : [];
    // If none has begun, the first is the current turn.
    const tasks = queued.length === all.length ? all.slice(0, 1) : all.filter((task) => !queued.includes(task));
    return { cancelled: (await cancelFor(session, request.callerIn(session), tasks)).length > 0 };
  },

  async "turn.settle"({ task_id }, { session }) {
    const first = findTask(session, task_id);
    const goesOn = (work: Work) => work.status !== "paused" && !isSettled(session, work);
    await untilQuiet(
      session,
      (work) => followsFrom(first, work) && goesOn(work),
      async (works) => {
        for (const work of works) await waitFor(session, USER, work, () => !goesOn(work));
      },
    );
    const latest = session.state.conversation.findLast(({ task }) => task.ref >= first.ref)?.task;
    return { last: taskReport(session, latest ?? first), usage: usageOf(session.state.used) };
  },

  async "turn.abort"({ task_id }, { session }) {
    const first = findTask(session, task_id);
    let cancelled = 0;
    const stop = async (work: Work) => {
      // A wake-up that never took up its inbox would only be followed by another.
      if (work.is === "task" && work.facts.kind === "wake")
        await waitFor(session, USER, work, () => work.status !== "queued");
      if ((await cancelFor(session, USER, [work])).length) cancelled++;
    };
    await untilQuiet(session, followsFrom.bind(null, first), (works) => Promise.all(works.map(stop)));
    return { cancelled };
  },
};
