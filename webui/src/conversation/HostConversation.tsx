import { ArrowRightLeft } from "lucide-react";
import { useSyncExternalStore } from "react";
import { plural } from "../../../protocol/text.ts";
import { useQuery } from "../lib/query.ts";
import { useInstances, useSession } from "../shell/session.ts";
import { Welcome } from "../shell/Welcome.tsx";
import { Code } from "../ui/Code.tsx";
import { Fold } from "../ui/Fold.tsx";
import { Slot } from "../ui/Slot.tsx";
import { Loaded, Notice } from "../ui/States.tsx";
import { Decisions } from "../waiting/Decision.tsx";
import { Requests } from "../waiting/Requests.tsx";
import { Composer } from "./Composer.tsx";
import { useHistory } from "./history.ts";
import { Transcript } from "./Transcript.tsx";

function HandoffText({ sessionId }: { sessionId: string }) {
  const handoff = useQuery("subagents.handoff", { session_key: sessionId }, { sessionId });
  return <Loaded query={handoff}>{({ text }) => <Code>{text}</Code>}</Loaded>;
}

function Handoff({ sessionId }: { sessionId: string }) {
  const count = useInstances().data?.pending_handoff_count;
  if (!count) return null;
  const summary = (
    <>
      <ArrowRightLeft size={13} aria-hidden />
      <span className="clip">
        <b>Handoff:</b> your next message tells the host of {plural(count, "update")}
      </span>
    </>
  );
  return (
    <Fold className="handoff" summary={summary}>
      <HandoffText sessionId={sessionId} />
    </Fold>
  );
}

export function HostConversation({ sessionId }: { sessionId: string }) {
  const { cwd, notices } = useSession();
  const history = useHistory(sessionId);
  const busy = useSyncExternalStore(history.shown.subscribe, () => history.shown.get().running.size > 0);
  return (
    <div className="conversation">
      <Transcript
        sessionId={sessionId}
        history={history}
        label="Conversation"
        empty={<Welcome sessionId={sessionId} directory={cwd} />}
      />
      <div className="dock">
        <div className="dock-cards">
          {notices.map((notice) => (
            <Notice key={notice} tone="waiting">
              {notice}
            </Notice>
          ))}
          <Requests sessionId={sessionId} />
          <Decisions sessionId={sessionId} />
          <Slot name="conversationCards" props={{ sessionId }} />
          <Handoff sessionId={sessionId} />
        </div>
        <Composer sessionId={sessionId} busy={busy} />
      </div>
    </div>
  );
}
