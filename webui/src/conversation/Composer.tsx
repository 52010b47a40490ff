import { ArrowUp, CornerDownRight, ListPlus, Square, X } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useRef, useState } from "react";
import type { Target } from "../../../protocol/common.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { HOST_TARGET } from "../../../protocol/target.ts";
import { call } from "../lib/connection.ts";
import { refreshAll, useQuery } from "../lib/query.ts";
import { addressOf } from "../lib/route.ts";
import { remember } from "../lib/store.ts";
import { Button } from "../ui/Button.tsx";
import { withCode } from "../ui/States.tsx";
import { Completion, useChoices } from "./Completion.tsx";
import { deliver, type Refusal, type Way } from "./delivery.ts";

const WAYS = {
  send: { verb: "Send", icon: ArrowUp, promise: "Enter sends a new turn" },
  steer: { verb: "Steer", icon: CornerDownRight, promise: "Enter steers the running turn" },
  queue: { verb: "Queue", icon: ListPlus, promise: "Enter queues it as the next turn" },
};

const REFUSALS: Record<Refusal, string> = {
  no_turn: "No turn was running any more, so nothing was sent.",
  unsupported: "This agent can't be steered, so nothing was sent.",
  busy: "A turn had just begun, so nothing was sent.",
};

interface Props {
  sessionId: string;
  /** None for the host. */
  target?: Target;
  busy: boolean;
  takesFocus: boolean;
}

export function Composer({ sessionId, target, busy, takesFocus }: Props) {
  const name = target ? addressOf(target) : "the host";
  const draftKey = `rookery.draft.${sessionId}.${name}`;
  const [text, setText] = useState(() => sessionStorage.getItem(draftKey) ?? "");
  const [refusal, setRefusal] = useState<Refusal>();
  const [error, setError] = useState<string>();
  const [sending, setSending] = useState(false);
  const [active, setActive] = useState<number | undefined>(0);
  const box = useRef<HTMLTextAreaElement>(null);
  const attempt = useRef({ text: "", key: "" });
  /** How the last try at this text went out, if its answer never came. */
  const unanswered = useRef<Way>(undefined);
  const id = useId();
  const queue = useQuery(
    "subagents.instance.queue",
    busy ? { session_key: sessionId, ...(target ?? HOST_TARGET) } : undefined,
    {
      sessionId,
      on: ({ type }) => type === "message.start" || type === "task.ended",
    },
  );
  const commands = useQuery("commands.list", target ? undefined : { session_key: sessionId }).data?.commands ?? [];
  const offered = useChoices(sessionId, text, commands);
  const choices = active === undefined ? [] : offered;

  const isCommand = commands.some((command) => `/${command.name}` === text.trim().split(/\s/, 1)[0]);
  const notSteering = refusal === "unsupported" || refusal === "no_turn";
  const way: Way = isCommand || !(busy || refusal === "busy") ? "send" : notSteering ? "queue" : "steer";

  useEffect(() => {
    // On a touch screen, the focus would bring up a keyboard over what the reader came to see.
    if (takesFocus && matchMedia("(any-pointer: fine), (pointer: none)").matches)
      box.current?.focus({ preventScroll: true });
  }, [takesFocus]);

  function edit(next: string) {
    setText(next);
    remember(sessionStorage, draftKey, next);
    setActive(0);
    setError(undefined);
    if (!next) setRefusal(undefined);
  }

  async function submit(chosen: Way) {
    if (!text.trim() || sending) return;
    const isRetry = attempt.current.text === text;
    if (!isRetry) attempt.current = { text, key: crypto.randomUUID() };
    // The running turn may be the one that the lost try started, which must not be steered with its own text.
    const how = (isRetry && chosen === "steer" && unanswered.current) || chosen;
    unanswered.current = how;
    setSending(true);
    setError(undefined);
    try {
      const refused = await deliver(how, { sessionId, target, ...attempt.current });
      unanswered.current = undefined;
      setRefusal(refused);
      if (refused) return;
      attempt.current = { text: "", key: "" };
      // Whatever was typed in the meantime stays.
      const now = box.current?.value ?? text;
      edit(now.startsWith(text) ? now.slice(text.length) : now);
      if (how === "queue") refreshAll();
    } catch (cause) {
      setError(messageOf(cause));
    } finally {
      setSending(false);
    }
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.nativeEvent.isComposing || event.shiftKey) return;
    const choice = choices[active ?? 0];
    const step = { ArrowDown: 1, ArrowUp: choices.length - 1 }[event.key];
    if (choice && step !== undefined) setActive(((active ?? 0) + step) % choices.length);
    else if (choice && event.key === "Escape") setActive(undefined);
    else if (choice && choice.text !== text && (event.key === "Tab" || event.key === "Enter")) edit(choice.text);
    else if (event.key === "Enter") void submit(event.altKey && busy ? "queue" : way);
    else return;
    event.preventDefault();
  }

  return (
    <div className="composer" data-way={way}>
      {queue.data?.queued.map(({ task_id, preview }) => (
        <div key={task_id} className="queued">
          <span className="tag">Queued</span>
          <span className="clip grow">{preview}</span>
          <Button
            icon={X}
            label="Take it off the queue"
            action={() => call("subagent.interrupt", { subagent_id: task_id })}
          />
        </div>
      ))}
      {(error ?? refusal) && (
        <p className={`composer-problem ${error ? "bad" : "waiting"}`} role="alert">
          {error ? withCode(error) : `${refusal && REFUSALS[refusal]} Your text is kept: ${WAYS[way].promise}.`}
        </p>
      )}
      <div className="composer-box">
        {choices.length > 0 && (
          <Completion id={id} choices={choices} active={active ?? 0} onPick={(choice) => edit(choice.text)} />
        )}
        <textarea
          ref={box}
          rows={1}
          value={text}
          aria-label={`Message ${name}`}
          aria-describedby={`${id}-promise`}
          aria-autocomplete={target ? undefined : "list"}
          aria-controls={choices.length ? id : undefined}
          aria-activedescendant={choices.length ? `${id}-${active}` : undefined}
          placeholder={
            way === "steer" ? `Steer ${name}…` : `Message ${name}${target ? "…" : ", or type / for commands"}`
          }
          onChange={(event) => edit(event.target.value)}
          onKeyDown={onKeyDown}
        />
        <footer>
          <small id={`${id}-promise`} className="clip grow">
            {isCommand ? "Enter runs the command" : WAYS[way].promise}
            {way === "steer" && <span className="aside"> · Alt+Enter queues</span>}
          </small>
          {busy && (
            <Button
              icon={Square}
              label="Stop this turn"
              action={() => call("turn.cancel", { session_key: sessionId, target, keep_queued: true })}
            />
          )}
          <Button
            kind="primary"
            icon={WAYS[way].icon}
            disabled={!text.trim()}
            aria-busy={sending || undefined}
            onClick={() => submit(way)}
          >
            {WAYS[way].verb}
          </Button>
        </footer>
      </div>
    </div>
  );
}
