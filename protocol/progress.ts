import * as z from "zod";
import { number, optionalBoolean, optionalString, string } from "./common.ts";
import { runDetail } from "./views.ts";

const phaseCounts = z.object({ title: string, total: number, running: number, completed: number, failed: number });
export type PhaseCounts = z.output<typeof phaseCounts>;

const logLine = z.object({ text: string, warning: optionalBoolean });

/** What a driver says of its own progress. Each is stored, and is the event `workflow.KIND`. */
export type RunNote =
  | { kind: "phase"; title: string }
  | ({ kind: "log" } & z.output<typeof logLine>)
  | { kind: "agents"; phases: PhaseCounts[] }
  | { kind: "caveat"; text: string };

export const progressEvents = {
  "workflow.phase": z.object({ run_id: string, title: string }),
  "workflow.log": logLine.extend({ run_id: string }),
  "workflow.agents": z.object({ run_id: string, phases: z.array(phaseCounts) }),
  "workflow.caveat": z.object({ run_id: string, text: string }),
};

export const runProgress = runDetail.extend({
  phase: optionalString.describe("The phase that it entered last."),
  phases: z.array(phaseCounts).describe('Workers outside any phase are under the title "".'),
  logs: z.array(logLine).describe("The latest lines."),
});
export type RunProgress = z.output<typeof runProgress>;
