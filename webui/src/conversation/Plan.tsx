import { Circle, CircleCheck, CircleDot } from "lucide-react";
import { type PlanStep, planProgress } from "../../../protocol/format/plan.ts";

const MARKS = {
  pending: [Circle, "to do"],
  in_progress: [CircleDot, "in progress"],
  completed: [CircleCheck, "done"],
} as const;

export function Plan({ plan }: { plan: PlanStep[] }) {
  return (
    <div className="agent-plan">
      <b>Plan</b> {planProgress(plan)}
      <ol aria-label="Plan">
        {plan.map(({ step, status }, i) => {
          const [Mark, label] = MARKS[status];
          return (
            <li key={i} data-status={status}>
              <Mark size={13} role="img" aria-label={label} />
              {step}
            </li>
          );
        })}
      </ol>
    </div>
  );
}
