import { phaseText } from "../../../../protocol/format/run.ts";
import type { RunProgress } from "../../../../protocol/progress.ts";
import { useQuery } from "../../lib/query.ts";
import { Fold } from "../../ui/Fold.tsx";
import { concerns, Progress } from "../runs/shared.tsx";

/** A script that loops can have any number. */
const LATEST_PHASES = 12;

export function Phases({ phases }: RunProgress) {
  if (!phases.length) return null;
  return (
    <ul className="phases" aria-label="Phases">
      {phases.slice(-LATEST_PHASES).map((phase) => (
        <li key={phase.title} className={phase.total ? undefined : "muted"}>
          <span className="clip">{phase.title || "Workers"}</span>
          <Progress counts={{ ...phase, skipped: 0, cancelled: 0 }} />
          <small>{phaseText(phase)}</small>
        </li>
      ))}
    </ul>
  );
}

export function Log({ logs }: RunProgress) {
  if (!logs.length) return null;
  return (
    <Fold summary={<span className="clip">{logs.at(-1)?.text}</span>}>
      <p className="verbatim">{logs.map(({ text }) => text).join("\n")}</p>
    </Fold>
  );
}

/** On a run's own screen, if it has phases or a log. */
export function RunPhases({ sessionId, runId }: { sessionId: string; runId: string }) {
  const params = { session_key: sessionId, run_id: runId };
  const [progress] = useQuery("workflow.progress", params, { sessionId, on: concerns(runId) }).data?.workflows ?? [];
  if (!progress || (!progress.logs.length && !progress.phases.some(({ title }) => title))) return null;
  return (
    <div className="run-phases">
      <Phases {...progress} />
      <Log {...progress} />
    </div>
  );
}
