import type { Result } from "../../../protocol/methods.ts";
import { rowOf } from "../../core/lifecycle/session-index.ts";
import type { Session } from "../../core/session/session.ts";
import { HOST } from "../../core/state/entries.ts";
import { type Instance, inMainConversation, type Task, type Work } from "../../core/state/state.ts";
import { findWork } from "../../views/reports.ts";
import { transcript } from "../../views/transcript.ts";

type Export = Result<"transcript.export">;

function tasksOf(work: Work): Task[] {
  return work.is === "task"
    ? [work]
    : [...work.nodes.values()].flatMap((node) => (node.work ? tasksOf(node.work) : []));
}

function conversationsOf(session: Session, name: string | undefined): Export["conversations"] {
  const { state } = session;
  const read = (name: string, turns: Task["turns"], instance?: Instance) => ({
    name,
    rows: transcript(session, turns, { whole: true }, instance),
  });
  const ofTask = ({ id, facts, turns }: Task) => read(`${facts.node ?? facts.agent} (${id})`, turns);
  const ofInstance = (instance: Instance) => read(instance.key, instance.turns, instance);
  const main = () => read("host", state.conversation, state.instances.get(HOST));
  if (name === "host") return [main()];
  if (name !== undefined) {
    const work = findWork(session, name);
    const instance = name.includes("/") && work.is === "task" && work.instance;
    return instance ? [ofInstance(instance)] : tasksOf(work).map(ofTask);
  }
  const instances = new Set([...state.instances.values()].filter(({ key }) => key !== HOST));
  const others = [...state.work.values()].flatMap((work) =>
    work.is === "run" || inMainConversation(work) || (work.instance && instances.has(work.instance)) ? [] : work,
  );
  return [main(), ...[...instances].map(ofInstance), ...others.map(ofTask)].filter(({ rows }) => rows.length);
}

export function exportTranscript(session: Session, name: string | undefined): Export {
  session.checkpoint();
  const { title } = rowOf(session.id, session.state);
  return { session_id: session.id, title, conversations: conversationsOf(session, name) };
}
