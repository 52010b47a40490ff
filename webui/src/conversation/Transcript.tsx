import { ArrowDown } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { Virtualizer } from "virtua";
import { useStore } from "../lib/store.ts";
import { Button } from "../ui/Button.tsx";
import { Failure, Loading } from "../ui/States.tsx";
import type { History } from "./history.ts";
import { ItemView } from "./ItemView.tsx";
import type { Item } from "./items.ts";

const NEAR_END_PX = 24;
const NEAR_START_PX = 400;

interface Props {
  sessionId: string;
  history: History;
  label: string;
  empty: ReactNode;
}

export function Transcript({ sessionId, history, label, empty }: Props) {
  const { items, running, shifted, hasEarlier, error } = useStore(history.shown);
  if (error) return <Failure error={error} retry={history.load} />;
  if (!items) return <Loading />;
  if (!items.length) return empty;
  return (
    <Scroller history={history} label={label} busy={running.size > 0} hasEarlier={hasEarlier}>
      <Virtualizer data={items} shift={shifted} bufferSize={600}>
        {(item: Item, i: number) => (
          <ItemView
            key={item.key}
            item={item}
            sessionId={sessionId}
            target={history.target}
            live={running.has(item.turn)}
            endsTurn={items[i + 1]?.turn !== item.turn}
          />
        )}
      </Virtualizer>
    </Scroller>
  );
}

interface ScrollerProps {
  history: History;
  label: string;
  busy: boolean;
  hasEarlier: boolean;
  children: ReactNode;
}

/** Stays at the end as the conversation grows, until the reader moves away from it. */
function Scroller({ history, label, busy, hasEarlier, children }: ScrollerProps) {
  const scroller = useRef<HTMLDivElement>(null);
  const [away, setAway] = useState(false);
  /** Items that are measured move the list too, so only a movement after the reader's input counts as leaving. */
  const touchedAt = useRef(-Infinity);
  const touch = () => {
    touchedAt.current = performance.now();
  };

  function toEnd() {
    history.following = true;
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
    setAway(false);
  }

  useEffect(() => {
    const element = scroller.current as HTMLDivElement;
    const observer = new ResizeObserver(() => {
      if (history.following) element.scrollTo({ top: element.scrollHeight });
    });
    for (const observed of [element, ...element.children]) observer.observe(observed);
    return () => observer.disconnect();
  }, [history]);

  function onScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement) {
    const atEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
    if (atEnd || performance.now() - touchedAt.current < 1000) history.following = atEnd;
    setAway(!history.following);
    if (scrollTop < NEAR_START_PX && hasEarlier && !history.following) history.loadEarlier().catch(() => {});
  }

  return (
    <div className="transcript-frame">
      <div
        ref={scroller}
        className="transcript"
        role="log"
        aria-label={label}
        aria-busy={busy}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to be able to scroll it
        tabIndex={0}
        onScroll={(event) => onScroll(event.currentTarget)}
        onWheel={touch}
        onTouchMove={touch}
        onKeyDown={touch}
        onPointerDown={touch}
        onPointerMove={(event) => event.buttons && touch()}
      >
        {children}
        <div className="item tail">{busy && <span className="pulse" role="img" aria-label="Working" />}</div>
      </div>
      {away && (
        <Button className="to-end" icon={ArrowDown} onClick={toEnd}>
          Latest
        </Button>
      )}
    </div>
  );
}
