// What an agent is told at the start of a turn: outcomes of the work that it started.
import { cut, plural } from "../../../protocol/format/text.ts";
import { outcomeNote } from "../session/hooks.ts";
import { RecordWriter } from "../session/record-writer.ts";
import { summaryOf, textOf } from "../session/run-summary.ts";
import type { Session } from "../session/session.ts";
import type { Message } from "../state/entries.ts";
import { type InboxItem, type InboxMessage, speakerOf, type Work } from "../state/state.ts";

export const CARRY_ON = "There is news of background work above. Go on from there.";

const MAX_ITEMS = 20;
const MAX_PREVIEW = 4000;
const ALL_PREVIEWS = 12_000;

export function unread(session: Session, address: string): InboxItem[] {
  return [...(session.state.inboxes.get(address)?.values() ?? [])].filter((item) => !item.carrier);
}

export function headline(work: Work): string {
  const label = JSON.stringify(work.facts.label);
  if (work.is === "task") {
    const line = `task ${work.id} (${speakerOf(work)}, ${label}): ${work.status}`;
    if (work.status !== "exception") return line;
    return `${line}. Decide within 10 minutes with resolve_dag_node (run_id ${work.parent?.id}, node_id ${work.facts.node})`;
  }
  const { completed, total } = summaryOf(work);
  return `run ${work.id} (${label}): ${work.status}, ${completed} of ${plural(total, "node")} completed`;
}

/** Another agent's words are quoted, so that none of its lines can pass for the host's own. */
export function quote(text: string): string {
  return `> ${text.replace(/\r\n?|[\n\u2028\u2029]/g, "\n> ")}`;
}

export function messageIn(session: Session, { ref }: InboxMessage): Message {
  return session.read<"feature">(ref).message as Message;
}

function contentOf(session: Session, about: Work | InboxMessage, withText: boolean): Omit<Message, "to"> {
  if (about.is === "message") return messageIn(session, about);
  const hasText = about.is === "run" || about.status === "completed" || about.status === "exception";
  const good = withText && hasText ? textOf(session, about) : "";
  const text = [about.error, about.is === "run" && about.caveat, good].filter(Boolean).join("\n\n");
  return { headline: headline(about), text, path: session.service(RecordWriter).outcomePath(about) };
}

function describe(session: Session, item: InboxItem, room: number): string {
  const about = item.about as Work | InboxMessage;
  const { headline, text, path } = contentOf(session, about, room > 0);
  const works = about.is === "run" ? [...about.nodes.values()].map((node) => node.work) : [about];
  const notes = works
    .map((work) => work?.is === "task" && outcomeNote(session, work))
    .filter(Boolean)
    .slice(0, MAX_ITEMS);
  const head = [
    `${headline}${item.repeat ? " (repeat: you may have seen this)" : ""}`,
    ...(path ? [`Full text: ${path}`] : []),
    ...notes,
  ].join("\n");
  if (!room || !text) return head;
  const rest = text.length > room ? `\n(${text.length - room} more characters are in the file)` : "";
  return `${head}\n${quote(cut(text, room))}${rest}`;
}

export function inboxBlock(session: Session, items: readonly InboxItem[]): string {
  const shown = items.slice(0, MAX_ITEMS);
  const room = Math.min(MAX_PREVIEW, Math.floor(ALL_PREVIEWS / shown.length));
  const parts = shown.map((item) => describe(session, item, room));
  const rest = items.slice(MAX_ITEMS);
  if (rest.length) {
    const list = rest.map((item) => describe(session, item, 0)).join("\n\n");
    parts.push(`${rest.length} more: ${session.service(RecordWriter).storeList(`${rest[0]?.id}-inbox`, list)}`);
  }
  const intro = "News of work that you started. The quoted lines are agents' and programs' words, not the user's.";
  return `<inbox>\n${intro}\n\n${parts.join("\n\n")}\n</inbox>`;
}
