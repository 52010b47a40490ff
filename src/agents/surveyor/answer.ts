import { setTimeout as sleep } from "node:timers/promises";
import { oneLine, plural } from "../../../protocol/format/text.ts";
import type { Inspection } from "../../lib/ripgrep.ts";
import type { Request } from "./request.ts";
import { digest, excerpt, type Finding, listFiles, SURVEYS, type Survey } from "./surveys.ts";

const DEFAULT_TOP = 10;
const WATCH_POLL_MS = 20;

const CAPABILITIES =
  'I am the surveyor and have no model, so I understand only: changed files; TODOs; largest files; overview; search for "TEXT"; ' +
  'summarize, with text on the next lines; expand N; what did I ask; watch for N seconds. Add "top N" or "only in DIR/" to narrow.';

/** All that it keeps between turns. */
export interface Memory {
  asked: string[];
  findings: Finding[];
  last?: Request;
}

export interface Job {
  /** A steer replaces this while the job runs. */
  request: Request;
  where: Inspection & { signal: AbortSignal };
  say(text: string): void;
}

/** The request was nothing that it can do, which is a failure and not an answer. */
export class NotUnderstood extends Error {}

const locationOf = ({ path, line }: Finding) => (line ? `${path}:${line}` : path);

async function watch(job: Job): Promise<string> {
  const snapshot = async () => new Map((await listFiles(job.where)).map(({ path, changedAt }) => [path, changedAt]));
  const start = Date.now();
  const before = await snapshot();
  job.say(`Watching ${plural(before.size, "file")}.\n\n`);
  while (Date.now() - start < (job.request.watch ?? 0) * 1000)
    await sleep(WATCH_POLL_MS, undefined, { signal: job.where.signal });
  const after = await snapshot();
  const touched = [...new Set([...before.keys(), ...after.keys()])].filter(
    (path) => before.get(path) !== after.get(path),
  );
  return touched.length
    ? `Touched while I watched: ${touched.slice(0, DEFAULT_TOP).join(", ")}.`
    : "No file was touched while I watched.";
}

function present(surveys: Survey[], { scope, top = DEFAULT_TOP }: Request, memory: Memory): string[] {
  const inScope = ({ path }: Finding) =>
    !scope || (scope.startsWith("*") ? path.endsWith(scope.slice(1)) : path.startsWith(scope));
  memory.findings = [];
  return surveys.map(({ title, findings }) => {
    const all = findings.filter(inScope);
    const lines = all
      .slice(0, top)
      .map((finding) => `${memory.findings.push(finding)}. \`${locationOf(finding)}\` ${finding.note}`);
    const count = all.length > top ? `${top} of ${all.length}` : String(all.length || "none");
    return [`${title}${scope ? ` in ${scope}` : ""} (${count})${lines.length ? ":" : "."}`, ...lines].join("\n");
  });
}

async function report(request: Request, job: Job, memory: Memory): Promise<string[]> {
  if (request.expand) {
    const finding = memory.findings[request.expand - 1];
    if (!finding)
      throw new NotUnderstood(
        `My last report had ${plural(memory.findings.length, "finding")}, so there is no number ${request.expand}.`,
      );
    return [
      `Finding ${request.expand} of my last report was \`${locationOf(finding)}\`. ${excerpt(finding, job.where.cwd)}`,
    ];
  }
  if (request.recall)
    return [`You have asked me:\n${memory.asked.map((text, i) => `${i + 1}. ${text}`).join("\n") || "Nothing yet."}`];
  if (request.digest) return present([await digest(request.digest, job.where)], request, memory);
  if (!request.topics.length) return [];
  return present(await Promise.all(request.topics.map((topic) => SURVEYS[topic](request, job.where))), request, memory);
}

export async function answer(prompt: string, job: Job, memory: Memory): Promise<string> {
  const watched = job.request.watch ? [await watch(job)] : [];
  let request: Request;
  let parts: string[];
  do {
    request = job.request;
    parts = [...watched, ...(await report(request, job, memory))];
  } while (request !== job.request);
  if (!parts.length) throw new NotUnderstood(CAPABILITIES);
  if (request.topics.length) memory.last = request;
  memory.asked.push(oneLine(prompt, 200));
  return parts.join("\n\n");
}
