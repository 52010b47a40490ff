import { Workflow } from "lucide-react";
import { hasEnded } from "../../../../protocol/enums.ts";
import type { Result } from "../../../../protocol/methods.ts";
import { shownStatus, waitingText } from "../../../../protocol/waiting.ts";
import { call } from "../../lib/connection.ts";
import { useQuery } from "../../lib/query.ts";
import { href, withInstance } from "../../lib/route.ts";
import { Button } from "../../ui/Button.tsx";
import { Fold } from "../../ui/Fold.tsx";
import { Markdown } from "../../ui/Markdown.tsx";
import { Page, Section } from "../../ui/Page.tsx";
import { Paged } from "../../ui/Paged.tsx";
import { Empty, Loaded, Notice } from "../../ui/States.tsx";
import { Status } from "../../ui/Status.tsx";
import { Elapsed } from "../../ui/Time.tsx";
import { RunLink } from "./cards.tsx";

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
      <Status status={shownStatus(task)} />
    </>
  );
  return (
    <Fold className="card task" summary={summary}>
      <div className="line">
        {handle ? <a href={href(withInstance({ agent, handle }))}>{`${agent}/${handle}`}</a> : agent}
        {!hasEnded(task) && <Button action={() => call("subagent.interrupt", { subagent_id: task.id })}>Cancel</Button>}
      </div>
      {task.waiting && <Notice tone="waiting">It is {waitingText(task.waiting)}</Notice>}
      {hasEnded(task) && <Outcome taskId={task.id} />}
    </Fold>
  );
}

export function RunList({ sessionId }: { sessionId: string }) {
  const inSession = { session_key: sessionId };
  const runs = useQuery("workflow.list", inSession, { sessionId, on: ({ type }) => type === "dag.run_started" });
  const tasks =
    useQuery(
      "tasks.list",
      { ...inSession, kind: "spawn" },
      { sessionId, on: ({ type }) => type === "subagent.status" || type === "notice" || type.startsWith("tool.") },
    ).data?.tasks ?? [];
  return (
    <Loaded query={runs}>
      {({ runs }) =>
        runs.length || tasks.length ? (
          <Page>
            {runs.length > 0 && (
              <Section title="Runs">
                <Paged items={runs}>{({ id }) => <RunLink key={id} sessionId={sessionId} runId={id} />}</Paged>
              </Section>
            )}
            {tasks.length > 0 && (
              <Section title="Single tasks">
                <Paged items={tasks}>{(task) => <TaskRow key={task.id} task={task} />}</Paged>
              </Section>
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
