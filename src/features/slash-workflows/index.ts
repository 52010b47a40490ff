// Slash commands that start a workflow. The run goes on by itself, and so outlives a restart.
import type { SlashCommand } from "../../server/slash.ts";
import type { Feature } from "../feature.ts";

/** `name` left out, the first word names it. */
function starts(usage: string, summary: string, name?: string): SlashCommand {
  return {
    usage,
    summary,
    async run(call, session_key, words, bounds, step) {
      const [workflow = "", ...rest] = name ? [name, ...words] : words;
      const params = { workflow, input: rest.join(" ") || undefined };
      // As a step, so that clients can show the run beside the command.
      const { run_id, status, notices } = await step("workflow.run", params, () =>
        call("workflow.run", { session_key, ...params, ...bounds }),
      );
      const started = `The run's id is \`${run_id}\`.${status === "queued" ? " It starts once you confirm it." : ""}`;
      return [started, ...notices].join("\n\n");
    },
  };
}

export const slashWorkflows: Feature = {
  slashCommands: {
    audit: starts("[TARGET]", 'Find faults that skeptics can\'t refute, in a path or in "the diff"', "audit"),
    investigate: starts("QUESTION", "Get one cited answer from several readers", "investigate"),
    panel: starts("QUESTION", "Weigh rival proposals, and get one recommended", "panel"),
    implement: starts("SPEC", "Plan, build, review and test a change", "implement"),
    compete: starts("TASK agents=A,B", "Give one task to several agents, and compare the results", "compete"),
    workflow: starts("NAME [INPUT]", "Run a saved workflow"),
  },
};
