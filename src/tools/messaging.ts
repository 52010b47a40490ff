// How one agent talks to, watches and stops another.
import { RookeryError } from "../../protocol/errors.ts";
import { cut, oneLine, suggest } from "../../protocol/format/text.ts";
import { parseTarget } from "../../protocol/target.ts";
import { cancelAll } from "../core/session/cancel.ts";
import { RecordWriter } from "../core/session/record-writer.ts";
import { findAgent, usableAgent } from "../core/session/services.ts";
import type { Session } from "../core/session/session.ts";
import { HOST } from "../core/state/entries.ts";
import { type Instance, inMainConversation, instanceKey, type Task } from "../core/state/state.ts";
import { checkMessageSize, checkStateful, startTask } from "../core/task/start-task.ts";
import { checkAuthority, grantUnconfined, originFor } from "../core/turn/caller.ts";
import { steer } from "../core/turn/steering.ts";
import { waitFor } from "../core/turn/wait.ts";
import { findTask } from "../views/reports.ts";
import { transcript } from "../views/transcript.ts";
import { callKey } from "./call-key.ts";
import type { HostTools, ToolContext } from "./tool.ts";

const MAX_MESSAGE = 4000;
const MAX_TOOL_RESULT = 400;

const QUEUED_BECAUSE = {
  no_turn: "It had no turn running",
  unsupported: "It can't be steered",
};

function latestTaskOf({ state, setup }: Session, address: string): Task {
  const { agent, handle } = parseTarget(address);
  const task = state.instances.get(instanceKey(findAgent(setup, agent)?.name ?? agent, handle))?.latest;
  if (task) return task;
  const known = [...state.instances.values()].flatMap(({ key, latest }) => (latest && key !== HOST ? [key] : []));
  throw new RookeryError("not_found", `No agent "${oneLine(address)}" has had a task. ${suggest(address, known)}`);
}

/** A task's id stands for its whole conversation, so that it stays good after a follow-up. */
function findAddressee({ session, caller }: ToolContext, id: string): { task: Task; instance?: Instance } {
  const named = id.includes("/") ? latestTaskOf(session, id) : findTask(session, id);
  if (inMainConversation(named))
    throw new RookeryError("forbidden", `${id} is the main conversation, not a sub-agent.`);
  checkAuthority(caller, named);
  const { instance } = named;
  // Another may have taken the handle of one that was forgotten.
  if (!instance || session.state.instances.get(instance.key) !== instance) return { task: named };
  return { task: instance.open[0] ?? instance.latest ?? named, instance };
}

export const messagingHandlers: HostTools<"send_message" | "read_session" | "cancel_agent"> = {
  async send_message(args, context) {
    const { session, caller } = context;
    const { session_id, message } = args;
    const { task, instance } = findAddressee(context, session_id);
    const agent = usableAgent(session.setup, task.facts.agent);
    checkStateful(agent);
    if (!instance) throw new RookeryError("not_found", `The conversation of ${task.id} was forgotten.`);
    checkMessageSize(session, message, "The message");
    const origin = originFor(session, caller);
    const key = callKey(caller, args);
    const steered = (task_id: string) => ({
      delivery: "steered" as const,
      task_id,
      detail: "It is in the running turn.",
    });
    const queued = (task_id: string, why: string) => ({
      delivery: "queued" as const,
      task_id,
      detail: `${why}, so this is a new turn. Its reply arrives by itself.`,
    });

    // A turn that runs again after a cut-off says nothing twice.
    const earlierSteer = session.state.steerKeys.get(key ?? "");
    if (earlierSteer) return steered(earlierSteer.turn.task.id);
    const earlierTurn = session.state.keys.get(key ?? "");
    if (earlierTurn) return queued(earlierTurn.id, "It was not steered");

    await grantUnconfined(caller, [agent]);
    const result = await steer(session, instance.key, message, { caller, key });
    if (result.status === "injected") return steered(result.turn.task.id);
    const { model, systemPrompt, research, tools } = task.facts.options ?? {};
    const next = startTask(session, {
      kind: "spawn",
      agent,
      handle: instance.handle,
      prompt: message,
      origin: { ...origin, key },
      options: { model, systemPrompt, research, tools },
    });
    await session.journal.written();
    return queued(next.id, QUEUED_BECAUSE[result.status]);
  },

  async read_session({ session_id, limit, before }, context) {
    const { session, caller } = context;
    const { task, instance } = findAddressee(context, session_id);
    const { turns } = instance ?? task;
    for (const turn of turns) checkAuthority(caller, turn.task);
    session.checkpoint();
    const rows = transcript(session, turns, { limit: limit + 1, before });
    const page = rows.slice(-limit);
    return {
      status: task.status,
      record_dir: session.service(RecordWriter).pathOf(task),
      earlier: rows.length > limit ? page[0]?.seq : undefined,
      messages: page.map(({ role, steer, content, tool_calls, error }) => {
        const most = role === "tool" ? MAX_TOOL_RESULT : MAX_MESSAGE;
        return {
          role: steer ? "steer" : role,
          text: content.length > most ? `${cut(content, most)}…` : content,
          calls: tool_calls?.map((call) => `${call.name} ${oneLine(call.arguments, 200)}`),
          error,
        };
      }),
    };
  },

  async cancel_agent({ session_id }, context) {
    const { session, caller } = context;
    const { task, instance } = findAddressee(context, session_id);
    const open = instance ? [...instance.open] : session.state.open.has(task) ? [task] : [];
    for (const each of open) checkAuthority(caller, each);
    await cancelAll(session, open, caller.agent ? "Another agent cancelled it." : "The user cancelled it.");
    // The caller hears of it here, and needn't be woken for it.
    for (const each of open) await waitFor(session, caller, each);
    return { cancelled: open.map(({ id }) => id), status: task.status };
  },
};
