import { ArrowLeft, Ban, FileText, MessageSquare, SearchX, SlidersHorizontal, Trash2 } from "lucide-react";
import { useState } from "react";
import type { Target } from "../../../protocol/common.ts";
import type { InstanceView } from "../../../protocol/views.ts";
import { shownStatus, waitingText } from "../../../protocol/waiting.ts";
import { Composer } from "../conversation/Composer.tsx";
import { useBusy, useHistory } from "../conversation/history.ts";
import { Transcript } from "../conversation/Transcript.tsx";
import { call } from "../lib/connection.ts";
import { usageText } from "../lib/format.ts";
import { addressOf, href, navigate, useRoute, withInstance } from "../lib/route.ts";
import { drawer } from "../shell/layout.ts";
import { useInstances } from "../shell/session.ts";
import { Button } from "../ui/Button.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { Slot } from "../ui/Slot.tsx";
import { Empty, Loaded, Notice } from "../ui/States.tsx";
import { Status } from "../ui/Status.tsx";
import { Elapsed } from "../ui/Time.tsx";
import { Decisions } from "../waiting/Decision.tsx";
import { Requests } from "../waiting/Requests.tsx";
import { useWaiting } from "../waiting/waiting.tsx";
import { InstanceMenus, InstanceRecords } from "./InstanceSettings.tsx";

/** "running" would be misleading of an instance that waits for the user. */
export function useStatus(instance: InstanceView): string {
  const { taskId } = instance;
  const { requests = [], questions = [], decisions = [] } = useWaiting().query.data ?? {};
  if ([...requests, ...questions].some(({ work_ids }) => work_ids[0] === taskId)) return "waiting";
  return decisions.find(({ id }) => id === taskId)?.status ?? shownStatus(instance);
}

function Opened({ sessionId, instance }: { sessionId: string; instance: InstanceView }) {
  const { agent, handle, taskId, runId, nodeId, permissions, turnStartedAtMs } = instance;
  const target = { agent, handle };
  const history = useHistory(sessionId, target);
  const busy = useBusy(history);
  const [shown, setShown] = useState<"menus" | "records">();
  const toggles = (part: typeof shown) => ({
    "aria-expanded": shown === part,
    onClick: () => setShown(shown === part ? undefined : part),
  });
  return (
    <div className="conversation">
      <small className="line instance-facts">
        <Status status={useStatus(instance)} />
        {turnStartedAtMs && <Elapsed from={turnStartedAtMs} />}
        <span className="clip grow">{[permissions, usageText(instance.usage)].filter(Boolean).join(" · ")}</span>
        {runId && <a href={href({ sessionId, view: "runs", path: [runId, "graph", nodeId ?? ""] })}>Its run</a>}
        <Button icon={SlidersHorizontal} label="Mode and model" {...toggles("menus")} />
        <Button icon={FileText} label="Records" {...toggles("records")} />
      </small>
      <div className="instance-details">
        {instance.waiting && instance.waiting.reason !== "user" && (
          <Notice tone="waiting">It is {waitingText(instance.waiting)}</Notice>
        )}
        {shown === "menus" && <InstanceMenus instance={instance} />}
        {shown === "records" && <InstanceRecords instance={instance} />}
        <Slot name="instanceDetails" props={{ sessionId, instance }} />
      </div>
      <Transcript
        sessionId={sessionId}
        history={history}
        label={`History of ${addressOf(target)}`}
        empty={
          <Empty icon={MessageSquare} title="No turns yet">
            What you say here stays out of the main conversation. The host is told where to find it.
          </Empty>
        }
      />
      <div className="dock">
        <div className="dock-cards repeats">
          {taskId && <Requests sessionId={sessionId} workId={taskId} />}
          {taskId && <Decisions sessionId={sessionId} workId={taskId} />}
        </div>
        {instance.resumable ? (
          <Composer sessionId={sessionId} target={target} busy={busy} takesFocus />
        ) : (
          <Notice>This agent is disabled or no longer on the roster, so it takes no more turns.</Notice>
        )}
      </div>
    </div>
  );
}

export function InstancePane({ sessionId, target }: { sessionId: string; target: Target }) {
  const query = useInstances();
  const { view } = useRoute();
  const name = addressOf(target);
  const instance = query.data?.instances.find((each) => addressOf(each) === name);
  const address = { session_key: sessionId, ...target };
  function back() {
    addEventListener("hashchange", () => drawer.set("agents"), { once: true });
    navigate(withInstance(undefined));
  }
  return (
    <div className="instance-pane" data-beside={view ?? "conversation"}>
      <div className="bar">
        <Button icon={ArrowLeft} label="All sub-agents" onClick={back} />
        <h2 className="clip grow">{name}</h2>
        {instance?.status === "running" && (
          <Button icon={Ban} label="Cancel all its work" action={() => call("subagent.cancel_instance", address)} />
        )}
        {instance && (
          <ConfirmButton
            icon={Trash2}
            label="Forget this instance"
            question={`Forget ${name}?`}
            consequence="Its work is cancelled, and it can't be talked to again. Its records stay on disk."
            verb="Forget"
            action={() => call("subagents.instance.forget", address).then(back)}
          />
        )}
      </div>
      <Loaded query={query}>
        {() =>
          instance ? (
            <Opened sessionId={sessionId} instance={instance} />
          ) : (
            <Empty icon={SearchX} title="No such instance">
              It was forgotten, or its agent keeps no conversation.
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}
