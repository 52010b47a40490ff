// Turns a user's or a model's request into a schedule, and checks all it can before the first firing.
import { messageOf, RookeryError, refusal } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import type { AutomationRequest, LoopRequest } from "../../../protocol/methods/schedules.ts";
import { agentForModel, agentsNamed, usableAgent } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import { HOST } from "../../core/state/entries.ts";
import { isWider } from "../../core/state/modes.ts";
import { checkStateful } from "../../core/task/start-task.ts";
import { type Caller, checkConfinement, grantUnconfined, originFor } from "../../core/turn/caller.ts";
import { planFor } from "../../runs/library/start.ts";
import { digestOf, makerOf } from "./firing.ts";
import type { Job, ScheduleFacts } from "./schedule.ts";
import { readInterval, readTrigger } from "./triggers.ts";

const DAY_MS = 86_400_000;

/** A grant to an agent was for its task, and does not pass to what outlives that. Its budget does. */
function originOf(session: Session, caller: Caller, wanted?: AutomationRequest["permissions"]) {
  const { cap, granted, tools, depth, sponsor, parent } = originFor(session, caller, wanted);
  return { cap, granted: caller.agent ? undefined : granted, tools, depth, sponsor: sponsor ?? parent };
}

async function jobOf(session: Session, maker: Caller, request: AutomationRequest): Promise<Job> {
  const { prompt, workflow, input, args, permissions } = request;
  const misplaced = (workflow ? (["prompt", "agent", "model"] as const) : (["input", "args"] as const))
    .filter((name) => request[name] !== undefined)
    .map((name) => `${name}: does not go with ${workflow ? "a workflow, which takes input and args" : "a prompt"}.`);
  if (!workflow && !prompt) misplaced.push("Give a prompt or a workflow.");
  if (misplaced.length) throw refusal("invalid_params", misplaced);
  if (!workflow) {
    const chosen = agentForModel(session.setup, request.model, request.agent);
    const agent = usableAgent(session.setup, chosen.agent);
    checkConfinement(agent, permissions);
    return { is: "prompt", prompt: prompt ?? "", agent: agent.name, model: chosen.model };
  }
  const plan = await planFor(session, maker, workflow, { input, args, permissions });
  if (plan.grant && isWider(plan.grant, permissions)) {
    throw new RookeryError("invalid_params", `permissions: "${plan.label}" needs "${plan.grant}".`);
  }
  await grantUnconfined(maker, agentsNamed(session.setup, plan.agents));
  return { is: "workflow", workflow, input, args, digest: digestOf(plan) };
}

export async function automationFacts(
  session: Session,
  caller: Caller,
  request: AutomationRequest,
  locate: (path: string) => string,
): Promise<ScheduleFacts> {
  const problems: string[] = [];
  const trigger = readTrigger(request, { now: session.services.now(), locate }, problems);
  const owner = { origin: originOf(session, caller, request.permissions), byUser: !caller.agent };
  const job = await jobOf(session, makerOf(session, owner), request).catch((error) => {
    problems.push(...(error instanceof RookeryError ? error.problems : [messageOf(error)]));
  });
  if (!job || problems.length) throw refusal("invalid_params", problems);
  return { name: oneLine(request.name), trigger, job, budget: request.budget, ...owner };
}

export function loopFacts(session: Session, caller: Caller, request: LoopRequest): ScheduleFacts {
  const { turn } = caller;
  // It needs no approval. So not in a wake-up, or a loop could give itself fresh limits, and a sub-agent could poll.
  if (caller.agent && (!turn?.instance || turn.task.facts.kind !== "chat" || turn.task.facts.depth > 0)) {
    throw new RookeryError("forbidden", "Only a turn that the user began can start a loop. Use create_automation.");
  }
  const problems: string[] = [];
  const trigger = readInterval(request.every, problems);
  const lifetime = request.max_age_days * DAY_MS;
  if (trigger.is === "every" && trigger.seconds * 1000 >= lifetime) {
    problems.push(`max_age_days: is ${request.max_age_days}, so the loop would end before its first iteration.`);
  }
  if (problems.length) throw refusal("invalid_params", problems);
  const agent = usableAgent(session.setup, turn?.agent.name ?? session.setup.host.name);
  checkStateful(agent);
  const job: Job = {
    is: "loop",
    prompt: request.prompt,
    agent: agent.name,
    handle: turn?.instance?.handle ?? HOST,
    stopWhen: request.stop_when,
    most: request.max_iterations,
    until: session.services.now() + lifetime,
  };
  const origin = { ...originOf(session, caller), depth: 0 };
  return { name: oneLine(request.prompt, 60), trigger, job, origin, byUser: !caller.agent };
}

/** All that an approval lets run. Continued lines are indented, so that none can pass for a field of its own. */
export function automationText({ trigger, job, origin, budget }: ScheduleFacts): string {
  const { is: _is, digest: _digest, ...what } = { digest: undefined, ...job };
  return Object.entries({ when: trigger.text, permissions: origin.cap, budget, ...what })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .map((line) => line.replaceAll("\n", "\n    "))
    .join("\n");
}
