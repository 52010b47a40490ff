import { Bot, Plus, X } from "lucide-react";
import { useState } from "react";
import { VList } from "virtua";
import type { Target } from "../../../protocol/common.ts";
import type { InstanceView } from "../../../protocol/views.ts";
import { shownStatus, waitingText } from "../../../protocol/waiting.ts";
import { usageText } from "../lib/format.ts";
import { addressOf, href, useRoute } from "../lib/route.ts";
import { drawer } from "../shell/layout.ts";
import { useInstances } from "../shell/session.ts";
import { Button } from "../ui/Button.tsx";
import { Boundary, Empty, Loaded } from "../ui/States.tsx";
import { Status } from "../ui/Status.tsx";
import { Age, Elapsed } from "../ui/Time.tsx";
import { InstancePane, useStatus } from "./InstancePane.tsx";
import { NewInstance } from "./NewInstance.tsx";

/** Those that need the user, then those at work, those that wait, and the rest. Rows at work keep their places. */
function inOrder(instances: InstanceView[]): InstanceView[] {
  const rank = (instance: InstanceView) =>
    instance.waiting?.reason === "user"
      ? 5
      : ["paused", "queued", "waiting", "running", "interrupted"].indexOf(shownStatus(instance));
  return instances.toSorted(
    (a, b) =>
      rank(b) - rank(a) ||
      (a.status === "running" ? a.createdAtMs - b.createdAtMs || a.handle.localeCompare(b.handle) : 0),
  );
}

function InstanceRow({ instance }: { instance: InstanceView }) {
  const { agent, handle, title, step, turnStartedAtMs, updatedAtMs, usage, waiting } = instance;
  return (
    <a className="row instance" href={href({ ...useRoute(), instance })}>
      <span className="line">
        <span className="clip grow name">
          <span className="muted">{agent}/</span>
          {handle}
        </span>
        <small>{turnStartedAtMs ? <Elapsed from={turnStartedAtMs} /> : <Age at={updatedAtMs} />}</small>
      </span>
      {title !== handle && <span className="clip muted">{title ?? "No turns yet"}</span>}
      <small className="line">
        <Status
          status={useStatus(instance)}
          markOnly={waiting && waiting.reason !== "user" && shownStatus(instance) === "waiting"}
        />
        {waiting ? (
          <span className="clip grow" title={waitingText(waiting)}>
            {waitingText(waiting)}
          </span>
        ) : (
          <code className="clip grow">{turnStartedAtMs && step}</code>
        )}
        <span>{usageText(usage, "")}</span>
      </small>
    </a>
  );
}

function InstanceList({ sessionId }: { sessionId: string }) {
  const query = useInstances();
  const [creating, setCreating] = useState(false);
  const open = query.data?.instances.filter(({ status }) => status === "running") ?? [];
  const counts = [...Map.groupBy(inOrder(open), shownStatus)].map(([word, { length }]) => `${length} ${word}`);
  return (
    <>
      <div className="bar">
        <h2>Sub-agents</h2>
        <small className="clip grow" title={counts.join(", ")}>
          {counts.join(" · ")}
        </small>
        <Button icon={Plus} label="New instance" onClick={() => setCreating(true)} />
        <Button className="opens-agents" icon={X} label="Hide the sub-agents" onClick={() => drawer.set(undefined)} />
      </div>
      <Loaded query={query}>
        {({ instances }) =>
          instances.length ? (
            <VList className="instances" data={inOrder(instances)}>
              {(instance: InstanceView) => <InstanceRow key={addressOf(instance)} instance={instance} />}
            </VList>
          ) : (
            <Empty icon={Bot} title="No sub-agents yet">
              <p>Each one that takes on work shows here, to be watched, steered and talked to.</p>
              <Button onClick={() => setCreating(true)}>Create one</Button>
            </Empty>
          )
        }
      </Loaded>
      {creating && <NewInstance sessionId={sessionId} onClose={() => setCreating(false)} />}
    </>
  );
}

export function AgentsPane({ sessionId, open }: { sessionId: string; open: Target | undefined }) {
  return (
    <aside className="agents" aria-label="Sub-agents" data-open={open ? "" : undefined}>
      <Boundary key={open && addressOf(open)}>
        {open ? <InstancePane sessionId={sessionId} target={open} /> : <InstanceList sessionId={sessionId} />}
      </Boundary>
    </aside>
  );
}
