import { Hand, Keyboard, Monitor, Moon, Plus, Search, Sun } from "lucide-react";
import { useDeferredValue, useRef, useState } from "react";
import type { SessionRow } from "../../../protocol/views.ts";
import { viewsOf } from "../lib/features.ts";
import { lastPart } from "../lib/format.ts";
import { useQuery } from "../lib/query.ts";
import { href, useRoute } from "../lib/route.ts";
import { useStore } from "../lib/store.ts";
import { THEMES, theme } from "../lib/theme.ts";
import { Button } from "../ui/Button.tsx";
import { Failure, Loading } from "../ui/States.tsx";
import { Status } from "../ui/Status.tsx";
import { Age } from "../ui/Time.tsx";
import { useWaiting } from "../waiting/waiting.tsx";
import { dialog } from "./layout.ts";

const PAGE = 60;
const POLL_MS = 3000;
const THEME_ICONS = { system: Monitor, light: Sun, dark: Moon };

function SessionLink({ session, current }: { session: SessionRow; current: boolean }) {
  const waits = useWaiting().sessions.has(session.id);
  return (
    <a className="row" href={href({ sessionId: session.id })} aria-current={current ? "page" : undefined}>
      <span className="line">
        <span className="clip grow name">{session.title || "New session"}</span>
        {(waits || session.running) && <Status status={waits ? "waiting" : "running"} markOnly />}
      </span>
      <small className="line">
        <span className="clip grow" title={session.workdir}>
          {lastPart(session.workdir)}
        </span>
        <Age at={session.updated_at * 1000} />
      </small>
    </a>
  );
}

function Sessions({ query, current }: { query: string; current: string | undefined }) {
  const [limit, setLimit] = useState(PAGE);
  const { data, error } = useQuery("session.list", { query, limit }, { everyMs: POLL_MS });
  // The last list stays up while the next search is answered.
  const shown = useRef(data);
  shown.current = data ?? shown.current;
  if (error) return <Failure error={error} />;
  if (!shown.current) return <Loading />;
  const { sessions } = shown.current;
  return (
    <>
      {sessions.map((session) => (
        <SessionLink key={session.id} session={session} current={session.id === current} />
      ))}
      {!sessions.length && <p className="muted none">{query ? "No session matches." : "No sessions yet."}</p>}
      {sessions.length === limit && (
        <Button kind="quiet" onClick={() => setLimit(limit + PAGE)}>
          Show older
        </Button>
      )}
    </>
  );
}

export function Sidebar() {
  const { sessionId, view } = useRoute();
  const [query, setQuery] = useState("");
  const { count } = useWaiting();
  const chosen = useStore(theme);
  const next = THEMES[(THEMES.indexOf(chosen) + 1) % THEMES.length] ?? "system";
  return (
    <nav className="sidebar" aria-label="Sessions and pages">
      <div className="bar">
        <a className="brand grow" href={href({})}>
          <img src="/icon.svg" alt="" width={20} height={20} /> Rookery
        </a>
        <Button icon={Plus} label="New session" onClick={() => dialog.set("new-session")} />
      </div>
      <label className="with-icon search">
        <Search size={14} aria-hidden />
        <input
          type="search"
          aria-label="Search sessions"
          placeholder="Search sessions"
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
      </label>
      <div className="sessions">
        <Sessions query={useDeferredValue(query)} current={sessionId} />
      </div>
      <div className="pages">
        {[{ id: "waiting", title: "Waiting for you", icon: Hand }, ...viewsOf("hostViews")].map(
          ({ id, title, icon: Icon }) => (
            <a
              key={id}
              className="row line"
              href={href({ view: id })}
              aria-current={!sessionId && id === view ? "page" : undefined}
            >
              <Icon size={15} aria-hidden />
              <span className="grow">{title}</span>
              {id === "waiting" && count > 0 && <span className="tag waiting">{count}</span>}
            </a>
          ),
        )}
        <div className="line">
          <Button
            icon={THEME_ICONS[chosen]}
            label={`Theme: ${chosen}. Switch to ${next}`}
            onClick={() => theme.set(next)}
          />
          <Button icon={Keyboard} label="Keyboard shortcuts" onClick={() => dialog.set("shortcuts")} />
        </div>
      </div>
    </nav>
  );
}
