// From a workflow's name to a run, whatever its format.
import type { Budget } from "../../../protocol/common.ts";
import type { Mode } from "../../../protocol/enums.ts";
import { overLimit, RookeryError } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { redact } from "../../config/environment.ts";
import type { Agent } from "../../core/session/backend.ts";
import { agentsNamed } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import { unenforceable } from "../../core/state/budgets.ts";
import type { Access } from "../../core/state/entries.ts";
import { isWider, modeOf } from "../../core/state/modes.ts";
import { lineage, type Run } from "../../core/state/state.ts";
import { accessFor, type Caller, grantUnconfined, originFor } from "../../core/turn/caller.ts";
import type { RunContext } from "../driver.ts";
import { RunManager, type RunSettings } from "../run-manager.ts";
import type { InnerArguments, WorkflowArguments, WorkflowPlan } from "./format.ts";
import { findWorkflow, type Loaded } from "./library.ts";

interface Planning {
  session: Session;
  access: Access;
  checkOnly: boolean;
  /** The files that led here, outermost first. */
  trail: readonly string[];
  /** Counts the references followed from the outermost file, which multiply with each level. */
  followed?: { count: number };
}

function describeGiven({ setup }: Session, { input, args }: WorkflowArguments): string | undefined {
  const parts = [input, JSON.stringify(args)].filter((part) => part && part !== "{}");
  return oneLine(redact(parts.join(" "), setup.secrets), 200) || undefined;
}

export async function planLoaded(
  planning: Planning,
  { file, workflow }: Loaded,
  given: WorkflowArguments,
): Promise<WorkflowPlan> {
  const { session, access, checkOnly, followed = { count: 0 } } = planning;
  const trail = [...planning.trail, file.path];
  if (planning.trail.includes(file.path)) {
    throw new RookeryError(
      "config_validation_error",
      `These workflows refer to each other in a cycle: ${trail.join(" → ")}`,
    );
  }
  const plan = (reference: string, inner: InnerArguments = {}) =>
    planReference({ ...planning, trail, followed }, reference, inner);
  const find = (reference: string) => findReference({ ...planning, trail, followed }, reference);
  return {
    ...(await workflow.plan({ session, access, checkOnly, input: given.input, args: given.args, find, plan })),
    source: file.path,
    given: describeGiven(session, given),
  };
}

async function findReference({ session, trail, followed }: Planning, reference: string): Promise<Loaded> {
  const { tasksPerRun } = session.setup.config.limits;
  if (followed && followed.count >= tasksPerRun)
    throw overLimit("tasksPerRun", tasksPerRun, "The run would have too many sub-workflows");
  return findWorkflow(session, reference, { path: trail.at(-1), isUser: false });
}

async function planReference(planning: Planning, reference: string, given: InnerArguments): Promise<WorkflowPlan> {
  const loaded = await findReference(planning, reference);
  if (planning.followed) planning.followed.count++;
  return planLoaded({ ...planning, checkOnly: given.checkOnly ?? planning.checkOnly }, loaded, given);
}

/** Plans a workflow as a node of a running one: `context.subRun(node, () => planWithin(context, name, given))`. */
export function planWithin(
  { session, run }: RunContext,
  reference: string,
  given: InnerArguments,
): Promise<WorkflowPlan> {
  const trail = lineage(run)
    .flatMap((work) => (work.is === "run" && work.facts.source) || [])
    .reverse();
  return planReference({ session, access: run.facts, checkOnly: false, trail }, reference, given);
}

export interface StartOptions {
  permissions?: Mode;
  budget?: Budget;
  concurrency?: number;
  key?: string;
  /** Work that has ended, and whose budget covers this run too. */
  sponsor?: string;
}

/** Plans what a caller named. A file that the user has neither trusted nor named is confirmed with them. */
export async function planFor(
  session: Session,
  caller: Caller,
  reference: string,
  given: WorkflowArguments & { permissions?: Mode; checkOnly?: boolean },
): Promise<WorkflowPlan> {
  const loaded = await findWorkflow(session, reference, { isUser: !caller.agent });
  const planning = {
    session,
    access: accessFor(session, caller, given.permissions),
    checkOnly: given.checkOnly ?? false,
    trail: [],
  };
  const plan = await planLoaded(planning, loaded, given);
  return loaded.trusted ? plan : { ...plan, confirm: true };
}

export const GRANTS: Record<Mode, string> = {
  "read-only": "",
  ask: " Its workers may ask to edit files and run commands.",
  edit: " Its workers may edit files in the working directory without asking.",
  full: " Its workers may edit files and run any command without asking.",
};

export interface Started {
  run: Run;
  notices: string[];
}

/** The same `key` gives the same run back, and nothing is planned for it again. */
export async function startOnce(session: Session, key: string | undefined, start: () => Promise<Started>) {
  const earlier = session.state.keys.get(key ?? "");
  return earlier?.is === "run" ? { run: earlier, notices: [] } : start();
}

/** Where every run that a caller asked for starts, once its agents are granted. */
export function startRun(session: Session, plan: WorkflowPlan, agents: Agent[], settings: RunSettings): Started {
  const run = session.service(RunManager).start(plan, settings);
  const unmetered = agents.flatMap((agent) => unenforceable([settings.budget, session.state.budget], agent));
  return { run, notices: [...new Set([...(plan.notices ?? []), ...unmetered])] };
}

export async function startPlanned(
  session: Session,
  caller: Caller,
  plan: WorkflowPlan,
  options: StartOptions = {},
): Promise<Started> {
  const agents = agentsNamed(session.setup, plan.agents);
  await grantUnconfined(caller, new Set(agents));
  const origin = { sponsor: options.sponsor, ...originFor(session, caller, options.permissions) };
  const mode = modeOf(origin, session.state.mode);
  // If the starter named a mode, no wider one is offered.
  const grant = plan.grant && !options.permissions && isWider(plan.grant, mode) ? plan.grant : undefined;
  if (grant && mode === "read-only") {
    throw new RookeryError(
      "forbidden",
      `"${plan.label}" has to change files, and this ${caller.agent ? "task" : "session"} is read-only.`,
    );
  }
  const file = plan.readAt ?? plan.source;
  const confirm =
    grant || plan.confirm ? `Run "${plan.label}"${file ? ` (${file})` : ""}?${grant ? GRANTS[grant] : ""}` : undefined;
  const budget = plan.budget || options.budget ? { ...plan.budget, ...options.budget } : undefined;
  const { key, concurrency = plan.concurrency } = options;
  const granted = grant && { cap: grant, granted: true };
  return startRun(session, plan, agents, { ...origin, ...granted, key, confirm, budget, concurrency });
}
