import { RookeryError } from "../../../protocol/errors.ts";
import { type ResearchDepth, researchTools } from "../../../protocol/methods/research.ts";
import type { Agent } from "../../core/session/backend.ts";
import { agentForModel, usableAgent } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import { type Access, HOST } from "../../core/state/entries.ts";
import { modeOf, narrower } from "../../core/state/modes.ts";
import type { Task } from "../../core/state/state.ts";
import { type Delegation, delegate } from "../../core/task/delegate.ts";
import { originFor } from "../../core/turn/caller.ts";
import { waitFor } from "../../core/turn/wait.ts";
import { isInside } from "../../lib/files.ts";
import { callKey, fileScopeOf } from "../../tools/call-key.ts";
import { brief, hostTools, type Listing, TASK_HINT, type ToolContext, type ToolHandlers } from "../../tools/tool.ts";
import { readingTools } from "../../tools/workspace/read.ts";
import { taskReport } from "../../views/reports.ts";
import type { Feature } from "../feature.ts";
import { artifactsOf, ledgerOf, treeOf } from "./exploration.ts";

const ROLE =
  "You research one question for someone who won't read your sources. Lead with the answer, give a path and line or an address for each claim, and keep what you saw apart from what you infer.";

const THOROUGHNESS: Record<ResearchDepth, string> = {
  quick: "This is a quick lookup. Stop at the first sound answer, and give it in a few lines.",
  normal:
    "Read until the answer is confirmed by the source itself, and check the likeliest way in which it could be wrong. If a part is large and stands alone, and you have the research tool, hand it on at a lower depth.",
  deep: "Be exhaustive: cover every place that bears on the question, look for evidence against your answer, and say what you left out. If you have the research tool, split off parts that stand alone, several in one reply and at a lower depth, and check what comes back.",
};

const KEEP_IT_SHORT =
  "Save long lists, excerpts and working notes with write_artifact. Your reply is a summary of at most a page, which ends with each artifact's path and what is in it.";

/** No read-only task reaches the network. So one that needs it keeps its caller's mode, and this list restrains it. */
const WEB_TOOLS = [...Object.keys(readingTools), "write_artifact", "web_search", "web_fetch", "research"];

function checkWeb({ state }: Session, agent: Agent, access: Access): void {
  const refuse = (why: string) => new RookeryError("forbidden", `This research can't have the web: ${why}.`);
  if (agent.kind !== "builtin")
    throw refuse(
      `"${agent.name}" is no builtin agent, so it could change files too. Use spawn, or set models.research to a model`,
    );
  if (narrower(modeOf(access, state.mode), agent.permissions) === "read-only")
    throw refuse("read-only work reaches no network");
  if ([agent.tools, access.tools].some((tools) => tools && !tools.includes("web_fetch")))
    throw refuse("web_fetch is not among its tools");
}

function assignment(
  { session, caller }: ToolContext,
  question: string,
  depth: ResearchDepth,
  web: boolean,
): Delegation {
  const { setup, state } = session;
  const { agent: name, model } = agentForModel(
    setup,
    setup.config.models?.research ?? state.instances.get(HOST)?.model,
  );
  const agent = usableAgent(setup, name);
  const permissions = web ? undefined : "read-only";
  const origin = originFor(session, caller, permissions);
  if (web) checkWeb(session, agent, origin);
  const tree = caller.turn && treeOf(caller.turn.task);
  const ledger = ledgerOf(session, tree);
  // An external agent has no such tool.
  const keepsNotes = depth !== "quick" && agent.kind === "builtin";
  return {
    agent,
    prompt: ledger ? `${question}\n\n${ledger.text}` : question,
    label: question,
    permissions,
    options: {
      model,
      systemPrompt: [ROLE, THOROUGHNESS[depth], ...(keepsNotes ? [KEEP_IT_SHORT] : [])].join(" "),
      tools: web ? WEB_TOOLS : undefined,
      readable: ledger?.readable,
      research: { tree, leaf: depth === "quick" || origin.depth >= setup.config.limits.depth },
    },
  };
}

function startResearch(context: ToolContext, question: string, depth: ResearchDepth, web = false) {
  const { session, caller } = context;
  const key = callKey(caller, { question, depth, web });
  return delegate(session, caller, key, () => assignment(context, question, depth, web));
}

function report(session: Session, task: Task, notices: string[]) {
  return { session_id: task.id, ...taskReport(session, task), notices: notices.length ? notices : undefined };
}

const researchHandlers: ToolHandlers<"research" | "background"> = {
  async research({ task: question, depth, web }, context) {
    const { session, caller } = context;
    const { task, notices } = await startResearch(context, question, depth, web);
    await waitFor(session, caller, task);
    const { records } = fileScopeOf(session, caller);
    const artifacts = artifactsOf(session, task).filter(({ path }) => records.some((own) => isInside(own, path)));
    return { ...report(session, task, notices), artifacts };
  },

  async background({ task: question, web }, context) {
    const { task, notices } = await startResearch(context, question, "normal", web);
    await context.session.journal.written();
    return report(context.session, task, notices);
  },
};

const LISTINGS: Record<keyof typeof researchTools, Listing> = {
  research: {
    listedFor: ({ isHost }) => isHost,
    brief: brief(
      "Have a read-only agent answer a question that takes a lot of reading, and wait for its summary.",
      researchTools.research.params,
      { task: TASK_HINT, depth: "", web: "Let it search and read the web." },
    ),
  },
  background: {
    brief: brief(
      "Like research, but it returns at once, and the result arrives by itself.",
      researchTools.background.params,
      { task: TASK_HINT, web: "" },
    ),
  },
};

export const research: Feature = {
  tools: hostTools(researchTools, researchHandlers, (name) => LISTINGS[name]),
  onlyTools: ({ options }) => options.research && (options.research.leaf ? [] : ["research"]),
};
