import { Workflow } from "lucide-react";
import { useState } from "react";
import type { Result } from "../../../../protocol/methods.ts";
import { hasEnded } from "../../../../protocol/words.ts";
import { call } from "../../lib/connection.ts";
import { useQuery } from "../../lib/query.ts";
import { href, withInstance } from "../../lib/route.ts";
import { Button } from "../../ui/Button.tsx";
import { Fold } from "../../ui/Fold.tsx";
import { Markdown } from "../../ui/Markdown.tsx";
import { Page, Section } from "../../ui/Page.tsx";
import { Empty, Loaded, Notice } from "../../ui/States.tsx";
import { Status } from "../../ui/Status.tsx";
import { Elapsed } from "../../ui/Time.tsx";
import { RunLink } from "./cards.tsx";

const PAGE = 20;

type Task = Result<"tasks.list">["tasks"][number];

function Outcome({ taskId }: { taskId: string }) {
  return (
    <Loaded query={useQuery("task.wait", { task_id: taskId })}>
      {({ output, error }) => (error ? <Notice tone="bad">{error}</Notice> : <Markdown>{output ?? ""}</Markdown>)}
    </Loaded>
  );
}

function TaskRow({ task }: { task: Task }) {
  const { agent = "", instance: handle } = task.nodes[0] ?? {};
  const summary = (
    <>
      <b className="clip grow">{task.task_summary}</b>
      <small>
        <Elapsed from={task.started_at} to={task.ended_at} />
      </small>
      <Status status={task.status} />
    </>
  );
  return (
    <li>
      <Fold summary={summary}>
        <div className="line">
          {handle ? <a href={href(withInstance({ agent, handle }))}>{`${agent}/${handle}`}</a> : agent}
          {!hasEnded(task) && (
            <Button action={() => call("subagent.interrupt", { subagent_id: task.id })}>Cancel</Button>
          )}
        </div>
        {hasEnded(task) && <Outcome taskId={task.id} />}
      </Fold>
    </li>
  );
}

export function RunList({ sessionId }: { sessionId: string }) {
  const [limit, setLimit] = useState(PAGE);
  const inSession = { session_key: sessionId };
  const runs = useQuery("workflow.list", inSession, { sessionId, on: ({ type }) => type === "dag.run_started" });
  const tasks =
    useQuery("tasks.list", { ...inSession, kind: "spawn" }, { sessionId, on: ({ type }) => type === "subagent.status" })
      .data?.tasks ?? [];
  return (
    <Loaded query={runs}>
      {({ runs }) =>
        runs.length || tasks.length ? (
          <Page>
            {runs.length > 0 && (
              <Section title="Runs">
                {runs.slice(0, limit).map(({ id }) => (
                  <RunLink key={id} sessionId={sessionId} runId={id} />
                ))}
              </Section>
            )}
            {tasks.length > 0 && (
              <Section title="Single tasks">
                <ul className="card list">
                  {tasks.slice(0, limit).map((task) => (
                    <TaskRow key={task.id} task={task} />
                  ))}
                </ul>
              </Section>
            )}
            {Math.max(runs.length, tasks.length) > limit && (
              <Button className="centred" onClick={() => setLimit(limit + PAGE)}>
                Show older
              </Button>
            )}
          </Page>
        ) : (
          <Empty icon={Workflow} title="No runs yet">
            Graphs, workflows and tasks that you or the host start show here.
          </Empty>
        )
      }
    </Loaded>
  );
}
