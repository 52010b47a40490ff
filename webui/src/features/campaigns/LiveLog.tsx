import { useEffect, useLayoutEffect, useRef, useState } from "react";
import { messageOf } from "../../../../protocol/errors.ts";
import { call } from "../../lib/connection.ts";
import { isDisconnection } from "../../lib/query.ts";
import { Notice } from "../../ui/States.tsx";

const FOLLOW_MS = 1500;
const MAX_CHARACTERS = 100_000;
const NEAR_END_PIXELS = 24;

/** As a terminal would leave it: no colour codes, and a progress bar in its last state. */
function asShown(text: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it removes
  const lines = text.replace(/\x1b\[[\d;?]*[A-Za-z]/g, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

/** The end of a trial's log. It follows new lines unless the reader has scrolled up. */
export function LiveLog({ campaign, trial }: { campaign: string; trial: string }) {
  const [text, setText] = useState<string>();
  const [problem, setProblem] = useState<string>();
  const box = useRef<HTMLPreElement>(null);
  const follows = useRef(true);

  useEffect(() => {
    let stopped = false;
    let timer: number | undefined;
    /** With no offset it starts again from the log's end. */
    async function read(offset?: number): Promise<void> {
      let next = offset;
      try {
        const log = document.hidden ? undefined : await call("oncall.logs", { campaign, trial, offset });
        if (stopped) return;
        if (log) {
          setText((before) => ((offset === undefined ? "" : before) + log.text).slice(-MAX_CHARACTERS));
          setProblem(undefined);
          if (log.ended) return;
          next = log.size - log.offset > MAX_CHARACTERS ? undefined : log.offset;
        }
      } catch (error) {
        if (stopped) return;
        if (!isDisconnection(error)) setProblem(messageOf(error));
      }
      timer = window.setTimeout(() => read(next), FOLLOW_MS);
    }
    void read();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [campaign, trial]);

  useLayoutEffect(() => {
    if (follows.current) box.current?.scrollTo(0, box.current.scrollHeight);
  });

  return (
    <>
      {problem && <Notice tone="waiting">{problem}</Notice>}
      <pre
        ref={box}
        className="campaign-log verbatim"
        role="log"
        aria-label={`Log of ${trial}`}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to be able to scroll it
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          follows.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS;
        }}
      >
        {text ? asShown(text) : <span className="muted">{text === undefined ? "…" : "No output."}</span>}
      </pre>
    </>
  );
}
