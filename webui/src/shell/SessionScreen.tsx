import { Compass, MessageSquare, PanelRight, SearchX, Shield, Trash2 } from "lucide-react";
import { MODES, type Mode } from "../../../protocol/enums.ts";
import { AgentsPane } from "../agents/AgentsPane.tsx";
import { HostConversation } from "../conversation/HostConversation.tsx";
import { act } from "../lib/actions.ts";
import { call } from "../lib/connection.ts";
import { useEvents } from "../lib/events.ts";
import { viewsOf } from "../lib/features.ts";
import { usageText } from "../lib/format.ts";
import { useQuery } from "../lib/query.ts";
import { href, navigate, type Route } from "../lib/route.ts";
import { Button } from "../ui/Button.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { Boundary, Empty, Failure, Loading } from "../ui/States.tsx";
import { WhileAway } from "../waiting/WhileAway.tsx";
import { noteDecisions } from "../waiting/waiting.tsx";
import { Header } from "./Header.tsx";
import { drawer } from "./layout.ts";
import { News } from "./News.tsx";
import { InstancesContext, SessionContext, useSession } from "./session.ts";

type Props = Route & { sessionId: string };

const CONVERSATION = { id: undefined, title: "Conversation", icon: MessageSquare, component: HostConversation };

function SessionMain({ sessionId, view: id, path, instance }: Props) {
  const { title, cwd, permissions, agent, model, usage } = useSession();
  useEvents(sessionId, noteDecisions);
  const views = [CONVERSATION, ...viewsOf("sessionViews")];
  const view = views.find((each) => each.id === id);
  const setMode = (mode: string) =>
    act(() => call("session.configure", { session_key: sessionId, permissions: mode as Mode }));
  return (
    <main>
      <Header title={title || "New session"} about={cwd}>
        <small className="spending">
          {[model ?? agent ?? "No model", usageText(usage, "")].filter(Boolean).join(" · ")}
        </small>
        <label className="with-icon">
          <Shield size={13} aria-hidden />
          <select
            className="quiet"
            aria-label="Permissions of this session"
            title="Permissions"
            value={permissions}
            onChange={(event) => setMode(event.target.value)}
          >
            {MODES.map((mode) => (
              <option key={mode}>{mode}</option>
            ))}
          </select>
        </label>
        <ConfirmButton
          icon={Trash2}
          label="Delete this session"
          question="Delete this session?"
          consequence="Its conversations and records go for good. The project's files stay as they are."
          verb="Delete"
          action={() => call("session.delete", { session_key: sessionId }).then(() => navigate({}))}
        />
        <Button
          className="opens-agents"
          icon={PanelRight}
          label="Show the sub-agents"
          onClick={() => drawer.set("agents")}
        />
      </Header>
      <nav className="tabs" aria-label="Views of this session">
        {views.map(({ id, title, icon: Icon }) => (
          <a
            key={title}
            title={title}
            href={href({ sessionId, view: id, instance })}
            aria-current={id === view?.id && view ? "page" : undefined}
          >
            <Icon size={14} aria-hidden /> <span>{title}</span>
          </a>
        ))}
      </nav>
      <div className="news" role="status">
        <WhileAway key={sessionId} sessionId={sessionId} />
        <News sessionId={sessionId} />
      </div>
      <Boundary key={id} fallback={<Loading />}>
        {view ? (
          <view.component sessionId={sessionId} path={path} />
        ) : (
          <Empty icon={Compass} title="There is no such view" />
        )}
      </Boundary>
    </main>
  );
}

export function SessionScreen(route: Props) {
  const { sessionId } = route;
  const { data, error, errorKind } = useQuery("session.resume", { session_key: sessionId, limit: 1 }, { sessionId });
  const instances = useQuery("subagents.instances", { session_key: sessionId }, { sessionId });
  if (!data) {
    return (
      <main>
        <Header title="Session" />
        {errorKind === "session_not_found" ? (
          <Empty icon={SearchX} title="There is no such session">
            <p>It was deleted, or belongs to another host.</p>
            <a className="button" href={href({})}>
              Go to the start
            </a>
          </Empty>
        ) : error ? (
          <Failure error={error} />
        ) : (
          <Loading />
        )}
      </main>
    );
  }
  return (
    <SessionContext value={data.info}>
      <InstancesContext value={instances}>
        <SessionMain {...route} />
        <AgentsPane sessionId={sessionId} open={route.instance} />
      </InstancesContext>
    </SessionContext>
  );
}
