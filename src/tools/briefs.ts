// Every listed tool is paid for in each request, so the long ones are listed by their usual arguments alone.
// A call may still give any argument, and `tool_guide` describes them all.
import * as z from "zod";
import { optionalText } from "../../protocol/common.ts";
import { dagNode } from "../../protocol/methods/delegation.ts";
import { type ToolName, tools } from "../../protocol/methods.ts";

interface Brief {
  summary: string;
  params: z.ZodObject;
}

/** These arguments, each with this description. An empty one leaves the name to speak for itself. */
function only<Shape extends Record<string, z.ZodType>>(
  { shape }: { shape: Shape },
  described: { [Name in keyof Shape]?: string },
): z.ZodObject {
  const kept = Object.entries(shape).filter(([name]) => name in described);
  return z.object(Object.fromEntries(kept.map(([name, schema]) => [name, schema.describe(described[name] ?? "")])));
}

const TASK = "The whole task: the agent sees nothing else.";
const AGENT = "A task's id, or AGENT/HANDLE.";

export const BRIEFS: Partial<Record<ToolName, Brief>> = {
  spawn: {
    summary:
      "Give one task to a sub-agent. Its result arrives by itself, so don't poll. tool_guide has more options, such as a budget.",
    params: only(tools.spawn.params, {
      subagent: "",
      prompt_template: TASK,
      instance: "A handle. Reuse one to go on with that conversation.",
      permissions: "",
      model: "",
      isolation: "Its own git branch, for edits made in parallel.",
      task_summary: "",
      wait: "Only if you can't go on without the result.",
    }),
  },
  run_subagent_dag: {
    summary:
      "Run sub-agent tasks as a graph. A node starts once its depends_on have completed. The result arrives by itself. tool_guide has more options, such as checks, schemas and worktrees.",
    params: only(tools.run_subagent_dag.params, { task_summary: "", permissions: "" }).extend({
      nodes: z.array(
        only(dagNode, {
          id: "Unique in the session.",
          subagent: "",
          prompt_template: `${TASK} {{ ID.output }} is an earlier node's result.`,
          depends_on: "",
        }),
      ),
    }),
  },
  resolve_dag_node: {
    summary:
      "Decide on a node that failed its schema, check or judge. continue sends it `message`; abandon fails it; for replan, read tool_guide.",
    params: only(tools.resolve_dag_node.params, { run_id: "", node_id: "", decision: "", message: "" }),
  },
  workflow: {
    summary:
      "Run many sub-agents to a fixed plan. It is costly: use it when asked, or when one check must cover many files. Give a saved workflow's `name` (audit, investigate, panel, implement: read tool_guide first), or a `script` that you write (read workflow_guide first).",
    params: only(tools.workflow.params, { name: "", script: "", args: "Its arguments, as JSON.", task: "Its input." }),
  },
  save_workflow: {
    summary: "Keep a completed run's script under a name, when the user asks.",
    params: only(tools.save_workflow.params, { run_id: "", name: "", scope: "", overwrite: "" }),
  },
  create_automation: {
    summary:
      "Set up recurring work, with one trigger. tool_guide has the other triggers (a file, a webhook, a run's end) and options.",
    params: only(tools.create_automation.params, {
      name: "",
      prompt: "",
      every: 'Such as "30m".',
      cron: "",
      permissions: "",
    }),
  },
  load_playbook: {
    summary:
      "Run one of the user's saved procedures. Prefer one that fits to a plan of your own. Its result arrives by itself.",
    params: only(tools.load_playbook.params, { name: "", params: "Leave out what the user has not said.", fills: "" }),
  },
  create_playbook: {
    summary: "Save a procedure that the user wants to repeat. It runs nothing.",
    params: only(tools.create_playbook.params, { name: "", workflow: "The whole procedure, in words." }),
  },
  research: {
    summary: "Have a read-only agent answer a question that takes a lot of reading, and wait for its summary.",
    params: only(tools.research.params, { task: TASK, depth: "", web: "Let it fetch addresses that the task gives." }),
  },
  background: {
    summary: "Like research, but it returns at once, and the result arrives by itself.",
    params: only(tools.background.params, { task: TASK, web: "" }),
  },
  send_message: {
    summary: "Correct a running sub-agent, or give an idle one a new turn, whose reply arrives by itself.",
    params: only(tools.send_message.params, { session_id: AGENT, message: "" }),
  },
  read_session: {
    summary: "Read the end of a sub-agent's transcript. Not for waiting.",
    params: only(tools.read_session.params, { session_id: AGENT, limit: "", before: "" }),
  },
};

export const GUIDE = {
  name: "tool_guide",
  summary:
    "A tool's full description and arguments. Without a name, all the tools for delegating: task graphs, workflows, playbooks, schedules, loops, and watching or stopping agents.",
  params: z.object({ name: optionalText }),
};
