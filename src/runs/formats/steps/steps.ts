// Checks steps, from a file or from a generator, and turns them into the graph driver's nodes.

import { ANY_POOL } from "../../../../protocol/enums.ts";
import { nearest, oneLine, suggest } from "../../../../protocol/format/text.ts";
import type { Step } from "../../../../protocol/step-workflow.ts";
import { findAgent } from "../../../core/session/services.ts";
import type { Session } from "../../../core/session/session.ts";
import { modeOf, narrower } from "../../../core/state/modes.ts";
import { GraphCheck, type GraphRules } from "../../drivers/graph/check.ts";
import { fieldOf, namesRead } from "../../drivers/graph/conditions.ts";
import type { WorkflowArguments } from "../../library/format.ts";
import { parseData, splitTemplate, type Template } from "../../template.ts";

const TOKEN = /\$\{([\p{L}\p{N}_-]{1,128})(?:\.([^\s{}$]{1,512}))?\}/gu;
const MAX_COMPARED = 50;

export interface StepRules extends GraphRules {
  given: WorkflowArguments;
}

/** Which of the run's own arguments these steps read: `input`, `args`, `args.NAME`. */
export function argumentsRead(steps: readonly Step[]): Set<string> {
  const text = JSON.stringify(steps.map(({ task, input, when }) => [task, input, when]));
  const ids = new Set(steps.map(({ id }) => id));
  const uses = text.matchAll(/\$\{(input)\}|(?:\$\{|"var":\[?")(args)(\.[\p{L}\p{N}_-]+)?[.}"]/gu);
  return new Set(
    [...uses].flatMap(([, input, args, name = ""]) => (ids.has(input ?? args ?? "") ? [] : (input ?? args + name))),
  );
}

export function checkSteps(session: Session, steps: readonly Step[], rules: StepRules): GraphCheck {
  const links = steps.map(({ id, needs }) => ({ id, dependsOn: needs }));
  const check = new GraphCheck(session, links, rules, { agent: "agent", needs: "needs" });
  // To give an external agent a tool can take a process, so steps publish only where one could be listening.
  const mayBeRead = rules.known || steps.some(({ consumes_channel, kind }) => consumes_channel?.length || kind);

  /** Any other `${…}`, such as a shell variable, stays as typed. */
  function parse(step: Step, field: string, text: string): Template {
    if (!text.includes("${")) return [text];
    return splitTemplate(text, TOKEN, ([token, name = "", path]) => {
      if (check.cite(field, name)) return { node: name, field: path };
      if (name === "input" && !path) return { given: name };
      if (name !== "args") {
        const near = nearest(name, step.needs?.slice(0, MAX_COMPARED) ?? []);
        if (near) check.notices.add(`${step.id}: ${token} names no step, and stays as typed. Did you mean "${near}"?`);
        return undefined;
      }
      const given = path ? `args.${path}` : name;
      if (!rules.checkOnly) check.attempt(field, () => fieldOf({ args: rules.given.args ?? {} }, given));
      return { given };
    });
  }

  function checkWhen({ when, needs = [] }: Step): void {
    for (const name of check.attempt("when", () => namesRead(when)) ?? []) {
      if (check.cite("when", name) || name === "input" || name === "args") continue;
      check.report(
        "when",
        `it reads "${oneLine(name)}", which is no step. ${suggest(name, needs.slice(0, MAX_COMPARED))}`,
      );
    }
  }

  return check.each(steps, (step) => {
    const { id, task, needs, input, when, fail_fast, confirm, kind, consumes_channel, remote, affinity } = step;
    if (step.agent !== undefined && task === undefined) check.report(undefined, 'it needs a "task".');
    if (step.workflow !== undefined && (kind || consumes_channel))
      check.report(kind ? "kind" : "consumes_channel", 'this is for an agent, and can\'t go with "workflow".');
    if (rules.known && (id === "input" || id === "args"))
      check.report("id", `"${id}" would hide the run's own ${id} from the other steps.`);
    if (when !== undefined) checkWhen(step);
    const wishes = Object.keys(affinity ?? {});
    for (const wish of wishes.filter((key) => key !== "worker_pool"))
      check.notices.add(`${id}: affinity.${oneLine(wish)} is not applied. Only worker_pool is.`);
    const pool = step.pool ?? (affinity?.worker_pool || (remote || wishes.length ? ANY_POOL : undefined));
    if (pool && consumes_channel?.length) check.report("consumes_channel", "a step on a worker has no channels.");
    const more = {
      channels: consumes_channel ?? (mayBeRead ? [] : undefined),
      anyAgent: Boolean(remote || wishes.length) || undefined,
    };
    const assigned = check.assign(id, pool ? { ...step, pool } : step, more, Boolean(confirm));
    // Only the file can ask for more than `edit`: an agent type's wish is no reason to offer it.
    const mode = narrower(
      step.permissions ?? narrower(assigned.atMost ?? "read-only", "edit"),
      findAgent(session.setup, assigned.agent)?.permissions,
    );
    if (confirm)
      check.notices.add(`${id} will wait for your confirmation, and asks for ${narrower(mode, assigned.atMost)}.`);
    const limit = modeOf(rules.access, session.state.mode);
    if (kind && limit !== "read-only")
      check.notices.add(`${id} adds steps, which may have up to the run's mode (${limit}).`);
    return Object.assign(assigned, {
      dependsOn: needs,
      template: task === undefined ? [] : parse(step, "task", task),
      data: input && parseData(input, (text) => parse(step, "input", text)),
      when,
      failFast: fail_fast,
      checkpoint: confirm
        ? { question: confirm === true ? undefined : confirm, mode: narrower(mode, assigned.atMost) }
        : undefined,
      generator: kind === "generator" || undefined,
    });
  });
}
