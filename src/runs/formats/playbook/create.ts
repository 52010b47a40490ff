// Turns a procedure in words into a playbook in the home.
import { existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { hasEnded } from "../../../../protocol/enums.ts";
import { messageOf, RookeryError } from "../../../../protocol/errors.ts";
import type { ToolArguments, ToolResult } from "../../../../protocol/methods.ts";
import { isRecord } from "../../../../protocol/objects.ts";
import { writeDurably } from "../../../../records/home.ts";
import { cancel } from "../../../core/session/cancel.ts";
import { agentForModel, usableAgent, usableAgents } from "../../../core/session/services.ts";
import type { Session } from "../../../core/session/session.ts";
import { startTask } from "../../../core/task/start-task.ts";
import { type Caller, originFor, requireApproval } from "../../../core/turn/caller.ts";
import { waitFor } from "../../../core/turn/wait.ts";
import { unifiedDiff } from "../../../lib/diff.ts";
import { findJson } from "../../../lib/json-output.ts";
import { listFiles, loadFile } from "../../library/library.ts";
import { planLoaded } from "../../library/start.ts";

const MAX_DRAFTS = 3;
const FENCE = "```";

const DRAFT = {
  type: "object",
  required: ["description", "taskSummary", "nodes"],
  properties: {
    description: { type: "string" },
    taskSummary: { type: "string" },
    keywords: { type: "array" },
    params: { type: "object" },
    nodes: { type: "array" },
  },
};

function brief({ setup }: Session, procedure: string): string {
  const usable = usableAgents(setup);
  return `Write this procedure down as a graph of agent tasks that can be run again and again. Add no step that it doesn't ask for.

<procedure>
${procedure}
</procedure>

- description: one line that says when to use it. taskSummary: a title of a few words. keywords: what someone who wants it might say.
- params: what varies from run to run, as {"NAME": {"type": "string", "required": true, "description": "…"}}. Types: string, integer, number, boolean, path, enum (with a list "enum").
- nodes: [{"id": "…", "subagent": "…", "promptTemplate": "…", "dependsOn": ["…"]}]. An agent sees only its own template, in which {{ params.NAME }} is a param and {{ ID.output }} the result of a node that it depends on. A node is read-only unless it has "permissions": "edit".

Agents:
${usable.map(({ name, description = "" }) => `- ${name}: ${description}`).join("\n")}`;
}

/** The drafter is an ordinary task, so it works on any agent and counts against the budgets. */
async function draft(
  session: Session,
  caller: Caller,
  name: string,
  procedure: string,
  feedback: string,
): Promise<string> {
  const { agent, model } = agentForModel(session.setup, "workflow");
  const task = startTask(session, {
    kind: "node",
    agent: usableAgent(session.setup, agent),
    prompt: brief(session, procedure) + feedback,
    label: `Draft the playbook ${name}`,
    origin: { ...originFor(session, caller, "read-only"), replyTo: undefined },
    options: { model, schema: DRAFT },
  });
  // No draft can be fetched later, so this outlasts the caller's timeout.
  await waitFor(session, { ...caller, waitSignal: undefined }, task);
  if (!hasEnded(task)) await cancel(session, task, "It was interrupted.");
  const found = task.status === "completed" ? findJson(session.outputOf(task))?.value : undefined;
  if (!isRecord(found)) throw new RookeryError("turn_failed", `The playbook could not be drafted: ${task.error}`);
  const { description, taskSummary, keywords = [], params, nodes } = found;
  const spec = { version: 1, taskSummary, mode: "dag", confirm: true, triggers: { keywords }, params, nodes };
  const prose = procedure.trim().replace(/^/gm, "> ");
  return `---\n${stringify({ name, description }, { lineWidth: 0 })}---\n\n# ${name}\n\n${prose}\n\n${FENCE}yaml playbook-spec\n${stringify(spec)}${FENCE}\n`;
}

export async function createPlaybook(
  session: Session,
  caller: Caller,
  { name, workflow }: ToolArguments<"create_playbook">,
): Promise<ToolResult<"create_playbook">> {
  const path = join(session.services.home.file("playbooks"), name, "playbook.md");
  const checkFree = () => {
    const taken = listFiles(session).find((each) => each.name === name)?.path ?? (existsSync(path) && path);
    if (taken) throw new RookeryError("invalid_params", `The name "${name}" is taken by ${taken}. Pick another.`);
  };
  const validate = async (text: string) =>
    planLoaded({ session, access: {}, checkOnly: true, trail: [] }, await loadFile(name, path, text), {});
  checkFree();
  if (caller.stray || caller.agent?.mode === "read-only")
    throw new RookeryError("forbidden", "Saving a playbook needs the user's approval, which this agent can't ask for.");
  let content = workflow;
  if (/^\s*---/.test(workflow) && workflow.includes("playbook-spec")) await validate(content);
  else {
    for (let [drafts, feedback] = [1, ""]; ; drafts++) {
      content = await draft(session, caller, name, workflow, feedback);
      const problem = await validate(content).then(() => undefined, messageOf);
      if (!problem) break;
      if (drafts === MAX_DRAFTS)
        throw new RookeryError("config_validation_error", `No draft was valid, so nothing was saved. ${problem}`);
      feedback = `\n\nYour last draft became this file:\n${content}\nIt was refused. ${problem}`;
    }
  }
  const action = { kind: "edit", subject: path, description: `Save the playbook "${name}"`, guarded: true } as const;
  await requireApproval(caller, { ...action, diff: unifiedDiff(path, "", content) });
  checkFree();
  mkdirSync(dirname(path), { recursive: true });
  writeDurably(path, content);
  return { name, path, content };
}
