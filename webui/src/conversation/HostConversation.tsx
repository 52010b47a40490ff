import { ArrowRightLeft, MessageSquare } from "lucide-react";
import { plural } from "../../../protocol/format/text.ts";
import { useQuery } from "../lib/query.ts";
import { href, useRoute } from "../lib/route.ts";
import { useInstances, useSession } from "../shell/session.ts";
import { Welcome } from "../shell/Welcome.tsx";
import { Code } from "../ui/Code.tsx";
import { Fold } from "../ui/Fold.tsx";
import { Slot } from "../ui/Slot.tsx";
import { Empty, Loaded, Notice } from "../ui/States.tsx";
import { Decisions } from "../waiting/Decision.tsx";
import { Requests } from "../waiting/Requests.tsx";
import { Composer } from "./Composer.tsx";
import { useBusy, useHistory } from "./history.ts";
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

/** Work that began on the command line leaves this conversation empty, but its owner needs no introduction. */
function NoMessages({ sessionId }: { sessionId: string }) {
  const { cwd, agent } = useSession();
  return (
    <Loaded query={useInstances()}>
      {({ instances }) =>
        instances.length ? (
          <Empty icon={MessageSquare} title="No messages to the host yet">
            {agent ? (
              "Ask it about the sub-agents' work, or have it delegate more."
            ) : (
              <>
                It has no model, so it takes only slash commands. <a href={href({ view: "agents" })}>Connect one</a>
              </>
            )}
          </Empty>
        ) : (
          <Welcome sessionId={sessionId} directory={cwd} />
        )
      }
    </Loaded>
  );
}

export function HostConversation({ sessionId }: { sessionId: string }) {
  const { notices } = useSession();
  const { instance } = useRoute();
  const history = useHistory(sessionId);
  const busy = useBusy(history);
  return (
    <div className="conversation">
      <Transcript
        sessionId={sessionId}
        history={history}
        label="Conversation"
        empty={<NoMessages sessionId={sessionId} />}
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
        <Composer sessionId={sessionId} busy={busy} takesFocus={!instance} />
      </div>
    </div>
  );
}
