// How one agent talks to, watches and stops another.

import { RookeryError } from "../../protocol/errors.ts";
import { cut, oneLine } from "../../protocol/format/text.ts";
import { RecordWriter } from "../core/session/record-writer.ts";
import { agentOf } from "../core/session/roster.ts";
import { turnsUpTo } from "../core/state/history.ts";
import { type Instance, inMainConversation, type Task } from "../core/state/state.ts";
import { cancelFor } from "../core/task/cancel-for.ts";
import { delegate } from "../core/task/delegate.ts";
import { checkStateful } from "../core/task/start-task.ts";
import { checkAuthority } from "../core/turn/caller.ts";
import { findTask } from "../views/reports.ts";
import { transcript } from "../views/transcript.ts";
import { callKey } from "./call-key.ts";
import type { ToolContext, ToolHandlers } from "./tool.ts";

const MAX_MESSAGE = 4000;
const MAX_TOOL_RESULT = 400;

const QUEUED_BECAUSE = {
  no_turn: "It had no turn running",
  unsupported: "It can't be steered",
};

/** A task's id stands for its whole conversation, so that it stays good after a follow-up. */
function findAddressee({ session, caller }: ToolContext, id: string): { task: Task; instance?: Instance } {
  const named = findTask(session, id);
  if (inMainConversation(named))
    throw new RookeryError("forbidden", `${id} is the main conversation, not a sub-agent.`);
  checkAuthority(caller, named);
  const { instance } = named;
  // Another may have taken the handle of one that was forgotten.
  if (!instance || session.state.instances.get(instance.key) !== instance) return { task: named };
  return { task: instance.open[0] ?? instance.latest ?? named, instance };
}

export const messagingHandlers: ToolHandlers<"send_message" | "read_session" | "cancel_agent"> = {
  async send_message(args, context) {
    const { session, caller } = context;
    const { task, steered, notSteered } = await delegate(session, caller, callKey(caller, args), () => {
      const { task, instance } = findAddressee(context, args.session_id);
      const agent = agentOf(session, task);
      checkStateful(agent);
      if (!instance) throw new RookeryError("not_found", `The conversation of ${task.id} was forgotten.`);
      return { agent, handle: instance.handle, prompt: args.message, steer: true };
    });
    await session.journal.written();
    if (steered) return { delivery: "steered", task_id: task.id, detail: "It is in the running turn." };
    const why = notSteered ? QUEUED_BECAUSE[notSteered] : "It was not steered";
    return {
      delivery: "queued",
      task_id: task.id,
      detail: `${why}, so this is a new turn. Its reply arrives by itself.`,
    };
  },

  async read_session({ session_id, limit, before }, context) {
    const { session, caller } = context;
    const { task, instance } = findAddressee(context, session_id);
    const { turns } = instance ?? task;
    for (const turn of turns) checkAuthority(caller, turn.task);
    session.checkpoint();
    const held = instance?.branched ? turnsUpTo(instance.head) : undefined;
    const rows = transcript(session, held ? turns.filter((turn) => held.has(turn)) : turns, {
      limit: limit + 1,
      before,
    });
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
    const open = await cancelFor(session, caller, instance?.open ?? [task]);
    return { cancelled: open.map(({ id }) => id), status: task.status };
  },
};
