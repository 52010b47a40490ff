import * as z from "zod";
import { count, optionalFlag, optionalText, text } from "./common.ts";
import { runDetail } from "./views.ts";

const phaseCounts = z.object({ title: text, total: count, running: count, completed: count, failed: count });
export type PhaseCounts = z.output<typeof phaseCounts>;

const logLine = z.object({ text, warning: optionalFlag });

/** What a driver says of its own progress. Each is stored, and is the event `workflow.KIND`. */
export type RunNote =
  | { kind: "phase"; title: string }
  | ({ kind: "log" } & z.output<typeof logLine>)
  | { kind: "agents"; phases: PhaseCounts[] }
  | { kind: "caveat"; text: string };

export const progressEvents = {
  "workflow.phase": z.object({ run_id: text, title: text }),
  "workflow.log": logLine.extend({ run_id: text }),
  "workflow.agents": z.object({ run_id: text, phases: z.array(phaseCounts) }),
  "workflow.caveat": z.object({ run_id: text, text }),
};

export const runProgress = runDetail.extend({
  phase: optionalText.describe("The phase that it entered last."),
  phases: z.array(phaseCounts).describe('Workers outside any phase are under the title "".'),
  logs: z.array(logLine).describe("The latest lines."),
});
export type RunProgress = z.output<typeof runProgress>;
