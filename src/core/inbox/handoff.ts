// What the host is told about work that it didn't start: who, when and where the records are. Never their text.
import { createHash } from "node:crypto";
import { hasEnded } from "../../../protocol/enums.ts";
import { RecordWriter } from "../session/record-writer.ts";
import type { Session } from "../session/session.ts";
import { HANDOFF, HOST } from "../state/entries.ts";
import { type InboxItem, speakerOf } from "../state/state.ts";
import { headline, messageIn, unread } from "./inbox.ts";

const MAX_ENTRIES = 30;
const MAX_IN_SUMMARY = 100;

const INTRO =
  "The user worked with sub-agents outside this conversation. These are pointers, not summaries: read a file when its content matters. Running work has no result yet.";

interface News {
  about: InboxItem["about"];
  repeat?: boolean;
}

const utc = (ms: number) => new Date(ms).toISOString().replace(/\.\d+Z$/, "Z");
const timeOf = ({ about }: News) => about.createdAt;

function describe(session: Session, { about, repeat }: News): { heading: string; line: string } {
  const again = repeat ? " (repeat)" : "";
  if (!("is" in about)) return { heading: about.key, line: `- created by the user at ${utc(about.createdAt)}${again}` };
  if (about.is === "message") {
    const { headline, path } = messageIn(session, about);
    const line = `- ${headline}, ${utc(about.createdAt)}${again}${path ? `\n  result: ${path}` : ""}`;
    return { heading: "Reports", line };
  }
  const records = session.service(RecordWriter);
  const times = `${utc(about.createdAt)}${about.endedAt === undefined ? "" : ` to ${utc(about.endedAt)}`}`;
  const lines = [`- ${about.is === "run" ? "run" : "turn"} ${about.id}: ${about.status}, ${times}${again}`];
  if (about.is === "task") lines.push(`  prompt: ${records.pathOf(about, "prompt.md")}`);
  if (hasEnded(about)) {
    lines.push(
      `  ${about.is === "task" && about.status !== "completed" ? "error" : "result"}: ${records.outcomePath(about)}`,
    );
  }
  return { heading: about.is === "run" ? "Runs" : speakerOf(about), line: lines.join("\n") };
}

function list(session: Session, news: readonly News[]): string {
  const groups = new Map<string, string[]>();
  for (const item of news) {
    const { heading, line } = describe(session, item);
    groups.getOrInsert(heading, [heading]).push(line);
  }
  return [...groups.values()].map((lines) => lines.join("\n")).join("\n\n");
}

/** The block for these finished items and for all that is still going on; empty if there is nothing to tell. */
export function handoffBlock(session: Session, items: readonly InboxItem[] = unread(session, HANDOFF)): string {
  const going = [...session.state.open].filter((work) => work.facts.replyTo === HANDOFF).map((about) => ({ about }));
  const news = [...items, ...going].sort((a, b) => timeOf(a) - timeOf(b));
  if (!news.length) return "";
  const parts = [INTRO, list(session, news.slice(-MAX_ENTRIES))];
  if (news.length > MAX_ENTRIES) {
    const earlier = list(session, news.slice(0, -MAX_ENTRIES));
    const name = `handoff-${createHash("sha256").update(earlier).digest("hex").slice(0, 12)}`;
    parts.push(`${news.length - MAX_ENTRIES} earlier: ${session.service(RecordWriter).storeList(name, earlier)}`);
  }
  return `<handoff>\n${parts.join("\n\n")}\n</handoff>`;
}

/** The instances and open work that the host must still know of after its context was summarised. */
export function contextSummary(session: Session): string {
  const { instances, open } = session.state;
  const named = [...instances.values()].filter(({ key }) => key !== HOST).sort((a, b) => b.updatedAt - a.updatedAt);
  const going = [...open].filter((work) => work.facts.replyTo);
  const lines = [
    ...named.slice(0, MAX_IN_SUMMARY).map(({ key, latest }) => `- instance ${key}: ${latest?.status ?? "idle"}`),
    ...going.slice(0, MAX_IN_SUMMARY).map((work) => `- ${headline(work)}`),
  ];
  return lines.length ? `Sub-agents in this session:\n${lines.join("\n")}` : "";
}
