// What each journal entry means on the wire. An entry gives at most SEQ_STEP events.

import type { RunStatus, TaskStatus } from "../../protocol/enums.ts";
import { ERROR_CODES } from "../../protocol/errors.ts";
import type { EventBody } from "../../protocol/events.ts";
import { cut } from "../../protocol/format/text.ts";
import { CARRY_ON } from "../core/inbox/inbox.ts";
import type { FeedItem } from "../core/session/feed.ts";
import { RecordWriter } from "../core/session/record-writer.ts";
import { summaryOf, terminalNodes } from "../core/session/run-summary.ts";
import type { Session } from "../core/session/session.ts";
import { type EntryOf, type EntryType, HOST, type NodePlan } from "../core/state/entries.ts";
import { asNodeStatus, inMainConversation, instanceKey, type TurnRecord, type Work } from "../core/state/state.ts";
import { nodeFile } from "./tasks.ts";
import { targetOf } from "./views.ts";

/** A prompt can hold a whole fan-out's results. History has all of it. */
const MAX_CONTENT = 64 * 1024;

const ofTurn = (turn: TurnRecord) => ({ turn_id: turn.id, target: targetOf(turn.task) });

const planView = ({ id, agent, dependsOn = [], label = "" }: NodePlan) => ({
  id,
  subagent: agent,
  depends_on: dependsOn,
  node_summary: label,
});

function statusEvents(work: Work | undefined, status: TaskStatus | RunStatus, error?: string): EventBody[] {
  if (!work) return [];
  const instance = work.is === "task" ? work.facts.handle : undefined;
  if (work.parent?.is === "run") {
    const payload = {
      run_id: work.parent.id,
      node: work.facts.node ?? "",
      status: asNodeStatus(status),
      task_id: work.id,
      instance,
      error,
    };
    return [{ type: "dag.node_updated", payload }];
  }
  if (work.is === "run" || (inMainConversation(work) && status !== "interrupted")) return [];
  const { agent, label } = work.facts;
  return [
    {
      type: "subagent.status",
      payload: { task_id: work.id, agent, label, status: status as TaskStatus, instance, error },
    },
  ];
}

function delivered(work: Work | undefined, status: string): EventBody[] {
  if (!work?.facts.replyTo || (work.is === "task" && work.facts.kind === "chat")) return [];
  const which = work.is === "run" ? { kind: "dag", run_id: work.id } : { kind: "spawn", task_id: work.id };
  return [{ type: "subagent.delivered", payload: { ...which, label: work.facts.label, status } }];
}

type Projection<Type extends EntryType> = (entry: EntryOf<Type>, session: Session) => EventBody[];

/** For an entry inside a turn. One whose turn was lost to damage means nothing. */
function forTurn<Entry extends { turn: string }>(
  project: (entry: Entry, turn: TurnRecord, session: Session) => EventBody[],
) {
  return (entry: Entry, session: Session): EventBody[] => {
    const turn = session.state.turns.get(entry.turn);
    return turn ? project(entry, turn, session) : [];
  };
}

const instanceUpdated = ({ agent, handle }: { agent: string; handle: string }): EventBody[] => [
  { type: "instance.updated", payload: { target: { agent, handle } } },
];

const projections: { [Type in EntryType]?: Projection<Type> } = {
  session: () => [{ type: "session.updated", payload: {} }],
  feature: ({ feature, id }) => [{ type: "feature.updated", payload: { feature, id } }],
  instance: instanceUpdated,
  "instance.set": instanceUpdated,
  "instance.forgot": instanceUpdated,
  "instance.forked": instanceUpdated,
  "instance.rewound"(entry, { state }) {
    const { agent, handle, checkpoint } = entry;
    const turn = state.instances.get(instanceKey(agent, handle))?.turns.at(-1);
    const target = handle === HOST ? undefined : { agent, handle };
    return turn ? [{ type: "conversation.rewound", payload: { turn_id: turn.id, target, checkpoint } }] : [];
  },

  task: ({ facts }, { state }) => statusEvents(state.work.get(facts.id), "queued"),
  "task.status": (entry, { state }) => statusEvents(state.work.get(entry.task), entry.status, entry.error),
  "task.ended"(entry, { state }) {
    const task = state.task(entry.task);
    const events = [...statusEvents(task, entry.status, entry.error), ...delivered(task, entry.status)];
    events.push({ type: "task.ended", payload: { task_id: entry.task, status: entry.status } });
    // Whoever holds the turn's id waits for its end, also if it never began.
    if (task && !task.turns.length && task.facts.kind !== "node")
      events.unshift(failure(entry, { turn_id: task.id, target: targetOf(task) }));
    return events;
  },

  turn(entry, session) {
    const turn = session.state.turns.get(entry.id);
    if (!turn) return [];
    const prompt = session.promptAt(turn.prompt);
    const start = {
      ...ofTurn(turn),
      task_id: entry.task,
      content: cut(prompt, MAX_CONTENT),
      preamble: entry.preamble,
    };
    const events: EventBody[] = [...statusEvents(turn.task, "running"), { type: "message.start", payload: start }];
    const cause = prompt === CARRY_ON ? session.state.work.get(entry.carries?.[0] ?? "") : undefined;
    if (!cause) return events;
    const delegated = { kind: cause.is === "run" ? "dag" : "spawn", label: cause.facts.label, status: cause.status };
    return [{ type: "turn.started", payload: { ...ofTurn(turn), delegated } }, ...events];
  },
  tool: forTurn(({ call, name, input }, turn) => [
    { type: "tool.start", payload: { ...ofTurn(turn), tool_call_id: call, name, arguments: input } },
  ]),
  "tool.ended": forTurn(({ call, ok, preview, truncated, diff }, turn) => [
    {
      type: "tool.complete",
      payload: { ...ofTurn(turn), tool_call_id: call, ok, result_preview: preview, truncated, diff },
    },
  ]),
  steer: forTurn(({ id, text }, turn) => [
    { type: "message.injected", payload: { ...ofTurn(turn), steer_id: id, content: text } },
  ]),
  receipt: forTurn(({ steer, receipt }, turn) => [
    { type: "message.receipt", payload: { ...ofTurn(turn), steer_id: steer, receipt } },
  ]),
  "model.call": forTurn(({ call: { retracts } }, turn) =>
    retracts
      ? [
          {
            type: "message.retracted",
            payload: { ...ofTurn(turn), text_length: retracts.text, thinking_length: retracts.thinking },
          },
        ]
      : [],
  ),
  "turn.ended": forTurn((entry, turn) => {
    if (entry.status !== "completed") return [failure(entry, ofTurn(turn))];
    const { input, output, estimated } = turn.spent ?? {};
    const usage =
      input === undefined || output === undefined
        ? undefined
        : { prompt_tokens: input, completion_tokens: output, total_tokens: input + output, estimated };
    const complete: EventBody = {
      type: "message.complete",
      payload: { ...ofTurn(turn), usage, duration_ms: entry.at - turn.startedAt },
    };
    return turn.streamed
      ? [complete]
      : [{ type: "token.delta", payload: { ...ofTurn(turn), text: entry.output ?? "" } }, complete];
  }),
  notice({ text, turn: turnId, task, run, quietMs }, { state }) {
    const turn = state.turns.get(turnId ?? "");
    const notice: EventBody = {
      type: "notice",
      payload: { turn_id: task, ...(turn && ofTurn(turn)), text, run_id: run },
    };
    if (!quietMs || turn?.task.parent?.is !== "run") return [notice];
    return [
      notice,
      {
        type: "dag.node_stalled",
        payload: { run_id: turn.task.parent.id, node: turn.task.facts.node ?? "", quiet_ms: quietMs },
      },
    ];
  },

  run: ({ facts, nodes }, { state }) => [
    { type: "dag.run_started", payload: { run_id: facts.id, task_summary: facts.label, nodes: nodes.map(planView) } },
    ...statusEvents(state.work.get(facts.id), "running"),
    ...(facts.replans
      ? [{ type: "dag.run_replanned", payload: { run_id: facts.replans, replan_run_id: facts.id } } as const]
      : []),
  ],
  "run.nodes": ({ run, nodes }) => [{ type: "dag.nodes_added", payload: { run_id: run, nodes: nodes.map(planView) } }],
  "run.node": ({ run, node, status, error }) => [
    { type: "dag.node_updated", payload: { run_id: run, node, status, error } },
  ],
  "run.note": ({ run, note: { kind, ...rest } }) => [
    { type: `workflow.${kind}`, payload: { run_id: run, ...rest } } as EventBody,
  ],
  "run.status": ({ run, status }) => [{ type: "dag.run_updated", payload: { run_id: run, status } }],
  "run.ended"({ run: id, status, error }, session) {
    const run = session.state.run(id);
    if (!run) return [];
    const terminal = new Set(terminalNodes(run));
    const files = [...run.nodes.values()].map((node) => nodeFile(session, node, terminal.has(node)));
    const payload = {
      run_id: id,
      status,
      error,
      dir: session.service(RecordWriter).pathOf(run),
      summary: summaryOf(run),
      files,
    };
    return [{ type: "dag.run_completed", payload }, ...statusEvents(run, status, error), ...delivered(run, status)];
  },
};

function failure({ status, error }: { status: string; error?: string }, turn: ReturnType<typeof ofTurn>): EventBody {
  const message = status === "cancelled" ? "turn_cancelled" : "turn_failed";
  return {
    type: "error",
    payload: { ...turn, code: ERROR_CODES[message], message, detail: error ?? "", reason: status },
  };
}

export function eventsOf(session: Session, item: FeedItem): EventBody[] {
  if ("type" in item) return (projections[item.type] as Projection<EntryType> | undefined)?.(item, session) ?? [];
  const turn = session.state.turns.get(item.turn);
  const type = item.thinking ? "thinking.delta" : "token.delta";
  return turn ? [{ type, payload: { turn_id: turn.id, target: targetOf(turn.task), text: item.text } }] : [];
}
