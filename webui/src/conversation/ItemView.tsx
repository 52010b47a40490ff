import { Check, CheckCheck, CircleAlert, CornerDownRight, Inbox, X } from "lucide-react";
import { memo, useState } from "react";
import type { Target } from "../../../protocol/common.ts";
import type { Receipt } from "../../../protocol/enums.ts";
import { planOf } from "../../../protocol/format/plan.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { features } from "../lib/features.ts";
import { Button } from "../ui/Button.tsx";
import { Code, Diff, DiffCounts } from "../ui/Code.tsx";
import { Fold } from "../ui/Fold.tsx";
import { Markdown } from "../ui/Markdown.tsx";
import { Slot } from "../ui/Slot.tsx";
import { Boundary, Notice } from "../ui/States.tsx";
import { Status } from "../ui/Status.tsx";
import type { Item, ToolCall } from "./items.ts";
import { Plan } from "./Plan.tsx";

const MAX_SHOWN = 64_000;
const MAX_PROMPT_SHOWN = 1500;

const RECEIPTS: Record<Receipt | "none", [typeof Check, string]> = {
  none: [Check, "accepted, not read yet"],
  read: [CheckCheck, "read by the model"],
  delivered: [CheckCheck, "delivered to the agent"],
  unread: [CircleAlert, "unread: the turn was cut off first"],
};

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

/** The argument that best says what a call is about. */
function gist(json: string): string {
  const given: Record<string, unknown> = Object(parsed(json));
  const candidates = [given.task_summary, given.command, given.pattern, given.path, given.url, ...Object.values(given)];
  return oneLine(String(candidates.find((value) => typeof value === "string") ?? ""), 120);
}

function Tool({ sessionId, call, live }: { sessionId: string; call: ToolCall; live: boolean }) {
  const plan = call.ok !== false && planOf(call.name, call.arguments);
  if (plan) return <Plan plan={plan} />;
  const Card = features.find(({ toolCards = {} }) => Object.hasOwn(toolCards, call.name))?.toolCards?.[call.name];
  const summary = (
    <>
      <b className="clip">{call.name || "Tool result"}</b>
      <span className="clip grow">{gist(call.arguments)}</span>
      {call.diff && <DiffCounts diff={call.diff} />}
      {call.result === undefined ? (
        <Status status={live ? "running" : "cut off"} markOnly={live} />
      ) : call.ok === false ? (
        <X size={13} className="bad" role="img" aria-label="failed" />
      ) : (
        <Check size={13} role="img" aria-label="done" />
      )}
    </>
  );
  return (
    <>
      <Fold className="tool" summary={summary}>
        {call.diff ? (
          <Diff diff={call.diff} />
        ) : (
          call.arguments && <Code>{JSON.stringify(parsed(call.arguments), null, 2)}</Code>
        )}
        {call.result && <Code>{call.result}</Code>}
      </Fold>
      {Card && (
        <Boundary>
          <Card sessionId={sessionId} call={call} />
        </Boundary>
      )}
    </>
  );
}

function Reply({ text, clipped, live }: { text: string; clipped?: boolean; live: boolean }) {
  const [all, setAll] = useState(false);
  if (text.length <= MAX_SHOWN) return <Markdown>{text}</Markdown>;
  // The cut moves in steps, so that the text above the end stays where it is.
  const step = MAX_SHOWN / 2;
  const from = all && !live ? 0 : Math.ceil((text.length - MAX_SHOWN) / step) * step;
  return (
    <>
      {(from > 0 || clipped) && (
        <Notice>
          This reply is long, so only its end is shown. The task's record has all of it.{" "}
          {!live && !all && <Button onClick={() => setAll(true)}>Show more</Button>}
        </Notice>
      )}
      <p className="verbatim">{text.slice(from)}</p>
    </>
  );
}

function Prompt({ text }: { text: string }) {
  const [all, setAll] = useState(false);
  const long = !all && text.length > MAX_PROMPT_SHOWN;
  return (
    <div className="bubble">
      <p className="verbatim">{long ? `${text.slice(0, MAX_PROMPT_SHOWN)}…` : text}</p>
      {long && <Button onClick={() => setAll(true)}>Show all</Button>}
    </div>
  );
}

function body(item: Item, sessionId: string, live: boolean) {
  switch (item.kind) {
    case "prompt": {
      const summary = (
        <>
          <Inbox size={13} aria-hidden />
          {item.wake ? "Background work reported back" : "Sent with a handoff or news of background work"}
        </>
      );
      return (
        <>
          {!item.wake && <Prompt text={item.text} />}
          {item.preamble && (
            <Fold summary={summary}>
              <Code>{item.preamble}</Code>
            </Fold>
          )}
        </>
      );
    }
    case "steer": {
      const [Icon, receipt] = RECEIPTS[item.receipt ?? "none"];
      return (
        <div className="bubble steered">
          <p className="verbatim">{item.text}</p>
          <small className={item.receipt === "unread" ? "bad" : undefined}>
            <CornerDownRight size={12} aria-hidden /> Steer <Icon size={13} aria-hidden /> {receipt}
          </small>
        </div>
      );
    }
    case "reply":
      return <Reply text={item.text} clipped={item.clipped} live={live} />;
    case "thinking":
      return (
        <Fold className="thought" summary="Thinking">
          <Reply text={item.text} clipped={item.clipped} live={live} />
        </Fold>
      );
    case "tool":
      return <Tool sessionId={sessionId} call={item} live={live} />;
    case "notice":
      return <Notice>{item.text}</Notice>;
    case "failure":
      return <Notice tone={item.stopped ? "waiting" : "bad"}>{item.text || "This turn was cut off."}</Notice>;
  }
}

interface Props {
  item: Item;
  sessionId: string;
  target: Target | undefined;
  /** Its turn is still running. */
  live: boolean;
  endsTurn: boolean;
}

export const ItemView = memo(({ item, sessionId, target, live, endsTurn }: Props) => {
  const { kind, turn, undone, inherited } = item;
  const side = kind === "prompt" ? "before" : endsTurn && !live ? "after" : undefined;
  return (
    <div className="item" data-kind={kind} data-undone={undone}>
      {kind === "prompt" && (undone || inherited) && <small>{undone ? "Undone" : "From an earlier instance"}</small>}
      <Boundary>{body(item, sessionId, live)}</Boundary>
      {side && !inherited && <Slot name="messageActions" props={{ sessionId, target, turn, side }} />}
    </div>
  );
});
