import { CalendarClock, Pause, Play, Trash2, Zap } from "lucide-react";
import { plural } from "../../../../protocol/format/text.ts";
import type { FiringView, ScheduleView } from "../../../../protocol/methods/schedules.ts";
import { call } from "../../lib/connection.ts";
import type { SessionViewProps } from "../../lib/features.ts";
import { useQuery } from "../../lib/query.ts";
import { href, withInstance } from "../../lib/route.ts";
import { Button } from "../../ui/Button.tsx";
import { Code } from "../../ui/Code.tsx";
import { ConfirmButton } from "../../ui/Dialog.tsx";
import { Fold } from "../../ui/Fold.tsx";
import { Page, Section } from "../../ui/Page.tsx";
import { Empty, Loaded, Notice } from "../../ui/States.tsx";
import { Status } from "../../ui/Status.tsx";

const TIME = new Intl.DateTimeFormat(undefined, {
  weekday: "short",
  day: "numeric",
  month: "short",
  hour: "2-digit",
  minute: "2-digit",
});

const When = ({ at }: { at: number }) => <time dateTime={new Date(at).toISOString()}>{TIME.format(at)}</time>;

/** Where a firing's result can be read. */
function resultHref({ session_id: sessionId, workflow, instance }: ScheduleView, workId: string): string {
  const [agent, handle] = instance?.split("/") ?? [];
  if (agent && handle) return href(withInstance({ agent, handle }));
  return instance ? href({ sessionId }) : href({ sessionId, view: "runs", path: workflow ? [workId] : [] });
}

function Firing({ schedule, firing: { at, status, work_id, error } }: { schedule: ScheduleView; firing: FiringView }) {
  return (
    <div>
      <div className="line wrap">
        <When at={at} />
        <Status status={status} />
        {work_id && <a href={resultHref(schedule, work_id)}>Open</a>}
      </div>
      {error && <small className="verbatim">{error}</small>}
    </div>
  );
}

function Webhook({ id }: { id: string }) {
  return (
    <Loaded query={useQuery("schedule.webhook", { schedule: id })}>
      {({ url, token }) => <Code>{`curl -H 'Authorization: Bearer ${token}' -d 'what happened' ${url}`}</Code>}
    </Loaded>
  );
}

function Controls({ schedule: { id, name, status } }: { schedule: ScheduleView }) {
  const params = { schedule: id };
  return (
    <span className="line">
      {status !== "ended" && <Button icon={Zap} label="Fire now" action={() => call("schedule.fire", params)} />}
      {status === "active" && <Button icon={Pause} label="Pause" action={() => call("schedule.pause", params)} />}
      {status === "paused" && <Button icon={Play} label="Resume" action={() => call("schedule.resume", params)} />}
      <ConfirmButton
        icon={Trash2}
        label="Delete"
        question={`Delete "${name}"?`}
        consequence="It never fires again. A firing under way goes on, and the results stay."
        verb="Delete it"
        action={() => call("schedule.delete", params)}
      />
    </span>
  );
}

function Schedule({ schedule }: { schedule: ScheduleView }) {
  const { name, status, when, permissions, next_at, count, max_iterations, reason, prompt, workflow } = schedule;
  const [last, ...earlier] = schedule.firings;
  const progress = max_iterations
    ? `${count} of at most ${plural(max_iterations, "iteration")}`
    : plural(count, "firing");
  return (
    <article className="card stack" aria-label={name}>
      <div className="line">
        <h3 className="clip">{name}</h3>
        <Status status={status} />
        <span className="grow" />
        <Controls schedule={schedule} />
      </div>
      <dl className="facts">
        <div>
          <dt>Fires</dt>
          <dd className="verbatim">{when}</dd>
        </div>
        {next_at && (
          <div>
            <dt>Next</dt>
            <dd>
              <When at={next_at} />
            </dd>
          </div>
        )}
        <div>
          <dt>Last</dt>
          <dd>{last ? <Firing schedule={schedule} firing={last} /> : "never"}</dd>
        </div>
      </dl>
      {reason && <Notice tone={status === "ended" ? "still" : "waiting"}>{reason}</Notice>}
      <Fold summary={`${workflow ? "Workflow" : "Prompt"} · ${permissions} · ${progress}`}>
        <Code>{prompt ?? workflow ?? ""}</Code>
        {schedule.trigger === "webhook" && <Webhook id={schedule.id} />}
        {earlier.map((firing) => (
          <Firing key={firing.work_id ?? firing.at} schedule={schedule} firing={firing} />
        ))}
      </Fold>
    </article>
  );
}

export function Schedules({ sessionId }: SessionViewProps) {
  return (
    <Loaded query={useQuery("schedule.list", { session_id: sessionId }, { sessionId })}>
      {({ schedules }) =>
        schedules.length ? (
          <Page>
            {Object.entries({ automation: "Automations", loop: "Loops" }).map(([kind, title]) => {
              const own = schedules.filter((schedule) => schedule.kind === kind);
              return (
                own.length > 0 && (
                  <Section key={kind} title={title}>
                    {own.map((schedule) => (
                      <Schedule key={schedule.id} schedule={schedule} />
                    ))}
                  </Section>
                )
              );
            })}
          </Page>
        ) : (
          <Empty icon={CalendarClock} title="No schedules yet">
            Ask the host for something recurring, or add it with <code>rookery schedule add</code>.
          </Empty>
        )
      }
    </Loaded>
  );
}
