// The surveyor has no model. It understands a request by these patterns alone.

export type Topic = "changes" | "todos" | "largest" | "search" | "overview";

export interface Request {
  topics: Topic[];
  /** The text to search for. */
  needle?: string;
  /** Only paths with this prefix, or with this ending if it starts with `*`. */
  scope?: string;
  top?: number;
  /** Seconds to watch the directory for changes before reporting. */
  watch?: number;
  /** The number of an earlier finding to say more about. */
  expand?: number;
  recall?: boolean;
  /** Text that it was handed, to count the paths in. */
  digest?: string;
}

const ORDINALS = ["first", "second", "third", "fourth", "fifth"];
const MAX_WATCH_SECONDS = 600;
const MAX_REQUEST = 2000;

const TOPICS: [Topic, RegExp][] = [
  ["changes", /\bchang(ed|es)\b|\bmodified\b|\bstatus\b|\bdiff\b/i],
  ["todos", /\b(todo|fixme)s?\b/i],
  ["largest", /\b(largest|biggest)\b/i],
  ["overview", /\b(overview|survey)\b/i],
];

/** A new prompt stands alone, unless all that it does is narrow the last one. */
export function followUp(text: string, last: Request | undefined): Request {
  const request = correct({ topics: [] }, text);
  return last && !request.topics.length && (request.top || request.scope)
    ? correct({ ...last, watch: undefined }, text)
    : request;
}

/** Lays a text over what was asked before, so that a steer changes only what it names. */
export function correct(before: Request, text: string): Request {
  const [head = "", ...rest] = text.trim().split("\n");
  if (/^(summari[sz]e|combine|digest)\b/i.test(head) && rest.length) return { topics: [], digest: rest.join("\n") };
  const asked = text.slice(0, MAX_REQUEST);
  const search =
    /\b(?:search|grep|look) for\s+(?:"([^"]+)"|`([^`]+)`|(\S*\w))|\b(?:find|search|grep)\s+"([^"]+)"/i.exec(asked);
  const plain = search ? asked.replace(search[0], "") : asked;
  const topics = [
    ...(search ? ["search" as const] : []),
    ...TOPICS.flatMap(([topic, pattern]) => (pattern.test(plain) ? [topic] : [])),
  ];
  const scope = /\b(?:only(?: in| under)?|limit(?: it)? to|under|in)\s+(\*\.\w+|[\w.@-]+\/[\w./@-]*)/i.exec(plain)?.[1];
  const top = /\b(?:top|first|only(?: the)?) (\d+)\b|\b(\d+) (?:largest|biggest)/i.exec(plain);
  const watch = /\bwatch\b\D{0,40}(\d+) ?s/i.exec(plain)?.[1];
  const expand = /\b(?:expand|more about|details? (?:of|on))\b(.*)/i.exec(plain)?.[1];
  return {
    topics: topics.length ? topics : before.topics,
    needle: search ? search.slice(1).find(Boolean) : before.needle,
    scope: scope?.replace(/^\.\/|\.$/g, "") ?? before.scope,
    digest: topics.length ? undefined : before.digest,
    top: top ? Number(top[1] ?? top[2]) : before.top,
    watch: /\bstop watching\b|\bnow\b/i.test(plain)
      ? undefined
      : watch
        ? Math.min(Number(watch), MAX_WATCH_SECONDS)
        : before.watch,
    expand:
      expand === undefined
        ? undefined
        : Number(/\d+/.exec(expand)?.[0] ?? (ORDINALS.findIndex((word) => expand.includes(word)) + 1 || 1)),
    recall: /\b(remember|earlier|before|did I ask|so far)\b/i.test(plain) && !topics.length,
  };
}
