import { createHash } from "node:crypto";
import type { delegationTools } from "../../protocol/methods/delegation.ts";
import { plural } from "../../protocol/text.ts";
import { unenforceable } from "../core/budgets.ts";
import {
  accessFor,
  accessUnder,
  type Caller,
  checkAuthority,
  grantUnconfined,
  needsGrant,
  originFor,
} from "../core/delegation.ts";
import { cancel } from "../core/live.ts";
import type { Reach } from "../core/paths.ts";
import type { Session } from "../core/session.ts";
import { instanceKey, type Run, type Task } from "../core/state.ts";
import { startTask } from "../core/tasks.ts";
import type { LiveTurn } from "../core/turn.ts";
import { refuseCycle, waitFor } from "../core/waiting.ts";
import { checkDag } from "../runs/graph/dag.ts";
import { renderTemplate } from "../runs/graph/template.ts";
import { Kernel } from "../runs/kernel.ts";
import { checkRunSize } from "../runs/run-context.ts";
import { findRun, runReport, taskReport } from "./reports.ts";
import type { HostTools } from "./tool.ts";

const occurrences = new WeakMap<LiveTurn, Map<string, number>>();

/** The same for the same call when a cut-off turn runs again, so that it gets its child back. */
export function callKey({ turn }: Caller, args: object): string | undefined {
  if (!turn) return undefined;
  const content = createHash("sha256").update(JSON.stringify(args)).digest("base64url").slice(0, 16);
  const seen = occurrences.get(turn) ?? new Map<string, number>();
  occurrences.set(turn, seen.set(content, (seen.get(content) ?? 0) + 1));
  return `${turn.promptId}:${content}:${seen.get(content)}`;
}

export function reachOf(session: Session, caller: Caller): Reach {
  const records = caller.agent ? [] : [session.recordsDir];
  return caller.turn?.reach ?? { workdir: session.state.workdir, home: session.services.home.root, records };
}

const orNone = (notices: string[]) => (notices.length ? notices : undefined);

export const delegatingTools: HostTools<keyof typeof delegationTools> = {
  async spawn(args, { session, caller }) {
    const { node_id, task_summary, wait, budget, ...assignment } = args;
    const key = callKey(caller, args);
    let task = session.state.keys.get(key ?? "") as Task | undefined;
    let notices: string[] = [];
    if (!task) {
      const rules = {
        reach: reachOf(session, caller),
        sharesNames: true,
        accessFor: accessFor.bind(null, session, caller),
      };
      const check = () => checkDag(session, [{ ...assignment, id: node_id ?? "" }], rules);
      originFor(session, caller, args.permissions);
      let checked = check();
      // Another call may have taken the id while the user was asked.
      if (needsGrant(caller, checked.agents)) checked = await grantUnconfined(caller, checked.agents).then(check);
      const [agent] = checked.agents;
      const [node] = checked.nodes;
      if (!agent || !node) throw new Error("A checked spawn has one node.");
      if (wait && node.instance) refuseCycle(session, caller, [instanceKey(agent.name, node.instance)]);
      const { prompt, readable } = renderTemplate(session, node.template);
      const origin = { ...originFor(session, caller, args.permissions), key, node: node_id, budget };
      const options = readable ? { ...node.options, readable } : node.options;
      task = startTask(session, {
        kind: "spawn",
        agent,
        prompt,
        origin,
        handle: node.instance,
        label: task_summary,
        options,
      });
      notices = unenforceable([budget, session.state.budget], agent);
    }
    // If the journal can't take it, that is the error to give, and not one about its record.
    await (wait ? waitFor(session, caller, task) : session.journal.written());
    return { ...taskReport(session, task), notices: orNone(notices) };
  },

  async run_subagent_dag(args, { session, caller }) {
    const key = callKey(caller, args);
    let run = session.state.keys.get(key ?? "") as Run | undefined;
    let notices: string[] = [];
    if (!run) {
      checkRunSize(session, args.nodes.length);
      const origin = originFor(session, caller, args.permissions);
      const rules = {
        reach: reachOf(session, caller),
        sharesNames: true,
        accessFor: accessUnder.bind(null, session, origin),
      };
      const check = () => checkDag(session, args.nodes, rules);
      let checked = check();
      if (needsGrant(caller, checked.agents)) checked = await grantUnconfined(caller, checked.agents).then(check);
      const { nodes, plans, agents } = checked;
      if (!args.background)
        refuseCycle(
          session,
          caller,
          plans.flatMap(({ lane }) => lane ?? []),
        );
      const names = [...agents].map(({ name }) => name).join(", ");
      const confirm = args.confirm
        ? `Run "${args.task_summary}" (${plural(nodes.length, "task")} on ${names})?`
        : undefined;
      const plan = { driver: "graph", label: args.task_summary, definition: { nodes }, nodes: plans };
      run = session.part(Kernel).start(plan, { ...origin, key, confirm, budget: args.budget, sharesNames: true });
      notices = [
        ...checked.notices,
        ...[...agents].flatMap((agent) => unenforceable([args.budget, session.state.budget], agent)),
      ];
    }
    if (args.background) return { run_id: run.id, status: run.status, notices: orNone(notices) };
    await waitFor(session, caller, run);
    return { ...runReport(session, run), notices: orNone(notices) };
  },

  async dag_status({ run_id }, { session }) {
    if (run_id !== undefined) return runReport(session, findRun(session, run_id));
    const live = [...session.state.open].filter((work) => work.is === "run");
    return {
      runs: live.map((run) => ({ ...runReport(session, run), terminal_outputs: undefined, unfinished: undefined })),
    };
  },

  async cancel_dag({ run_id }, { session, caller }) {
    const run = findRun(session, run_id);
    checkAuthority(caller, run);
    await cancel(session, run, caller.agent ? "The agent that started it cancelled it." : "The user cancelled it.");
    await waitFor(session, caller, run);
    return runReport(session, run);
  },
};
