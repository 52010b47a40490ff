// Every listed tool is paid for in each request, so the long ones are listed by their usual arguments alone.
import * as z from "zod";
import { oneLine } from "../../protocol/format/text.ts";
import { dagNode } from "../../protocol/methods/delegation.ts";
import { type ToolName, tools } from "../../protocol/methods.ts";
import { usableAgents } from "../core/session/services.ts";
import { playbookText } from "./playbooks.ts";
import { brief, type Listing, type Reader, TASK_HINT } from "./tool.ts";

const AGENT = "A task's id, or AGENT/HANDLE.";

/** For agents from files, of which there may be a thousand. */
const MAX_ROSTER = 4000;
const MAX_DESCRIPTION = 200;

function rosterText({ session }: Reader): string {
  const agents = usableAgents(session.setup);
  let room = MAX_ROSTER;
  const rows = agents.flatMap(({ name, kind, file, description = `a ${kind} agent` }) => {
    if (!file) return `- ${name}: ${description}`;
    // Once most of the room is used, the rest goes to names alone.
    const row = room > MAX_ROSTER / 4 ? `- ${name}: ${oneLine(description, MAX_DESCRIPTION)}` : `- ${name}`;
    room -= row.length + 1;
    return room < 0 ? [] : row;
  });
  const more = agents.length - rows.length;
  return `\n\nThe roster:\n${rows.join("\n")}${more ? `\n${more} more, which the user may name.` : ""}`;
}

export const LISTINGS: Partial<Record<ToolName, Listing>> = {
  spawn: {
    choices: rosterText,
    brief: brief(
      "Give one task to a sub-agent. Its result arrives by itself, so don't poll. tool_guide has more options, such as a budget.",
      tools.spawn.params,
      {
        subagent: "",
        prompt_template: TASK_HINT,
        instance: "A handle. Reuse one to go on with that conversation.",
        permissions: "",
        model: "",
        isolation: "Its own git branch, for edits made in parallel.",
        task_summary: "",
        wait: "Only if you can't go on without the result.",
      },
    ),
  },
  run_subagent_dag: {
    listedFor: ({ isHost }) => isHost,
    brief: brief(
      "Run sub-agent tasks as a graph. A node starts once its depends_on have completed. The result arrives by itself. tool_guide has more options, such as checks, schemas and worktrees.",
      tools.run_subagent_dag.params,
      {
        task_summary: "",
        permissions: "",
        nodes: z.array(
          brief("", dagNode, {
            id: "Unique in the session.",
            subagent: "",
            prompt_template: `${TASK_HINT} {{ ID.output }} is an earlier node's result.`,
            depends_on: "",
          }).params,
        ),
      },
    ),
  },
  resolve_dag_node: {
    brief: brief(
      "Decide on a node that failed its schema, check or judge. continue sends it `message`; abandon fails it; for replan, read tool_guide.",
      tools.resolve_dag_node.params,
      { run_id: "", node_id: "", decision: "", message: "" },
    ),
  },
  workflow: {
    listedFor: ({ isHost }) => isHost,
    brief: brief(
      "Run many sub-agents to a fixed plan. It is costly: use it when asked, or when one check must cover many files. Give a saved workflow's `name` (audit, investigate, panel, implement: read tool_guide first), or a `script` that you write (read workflow_guide first).",
      tools.workflow.params,
      { name: "", script: "", args: "Its arguments, as JSON.", task: "Its input." },
    ),
  },
  save_workflow: {
    brief: brief("Keep a completed run's script under a name, when the user asks.", tools.save_workflow.params, {
      run_id: "",
      name: "",
      scope: "",
      overwrite: "",
    }),
  },
  load_playbook: {
    choices: playbookText,
    brief: brief(
      "Run one of the user's saved procedures. Prefer one that fits to a plan of your own. Its result arrives by itself.",
      tools.load_playbook.params,
      { name: "", params: "Leave out what the user has not said.", fills: "" },
    ),
  },
  create_playbook: {
    brief: brief("Save a procedure that the user wants to repeat. It runs nothing.", tools.create_playbook.params, {
      name: "",
      workflow: "The whole procedure, in words.",
    }),
  },
  send_message: {
    listedFor: () => true,
    brief: brief(
      "Correct a running sub-agent, or give an idle one a new turn, whose reply arrives by itself.",
      tools.send_message.params,
      { session_id: AGENT, message: "" },
    ),
  },
  read_session: {
    brief: brief("Read the end of a sub-agent's transcript. Not for waiting.", tools.read_session.params, {
      session_id: AGENT,
      limit: "",
      before: "",
    }),
  },
};
