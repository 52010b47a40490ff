// What a declaration allows, and how it is shown to whoever approves it.

import { RookeryError, refusal } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import { durationText } from "../../../protocol/format/time.ts";
import { type Declaration, MAX_TRIALS, type Values } from "../../../protocol/methods/oncall/index.ts";
import { valuesText } from "../../../protocol/methods/oncall/text.ts";
import { entryOf } from "../../../protocol/objects.ts";
import { asValue, parseCondition } from "./readings.ts";

const SECONDS = { second: 1, minute: 60, hour: 3600, look: 1 };
const MAX_BUDGET = 366 * 86_400;
const VARIABLE = /^[A-Za-z][A-Za-z0-9_]{0,63}$/;
const RESERVED = /^(TRIAL_(ID|DIR|LOG)$|ROOKERY_)/;

type Allowed = NonNullable<Declaration["params"]>[string];

/** In seconds, or in looks. */
export const budgetOf = (plan: Declaration) => plan.budget_total * SECONDS[plan.budget_unit];

const allowedText = (allowed: Allowed) =>
  Array.isArray(allowed)
    ? `one of ${allowed.map((value) => JSON.stringify(value)).join(", ")}`
    : `a number from ${allowed.min} to ${allowed.max}`;

function allows(allowed: Allowed, value: Values[string]): boolean {
  if (Array.isArray(allowed)) return allowed.some((choice) => String(choice) === String(value));
  const number = asValue(String(value));
  return typeof number === "number" && number >= allowed.min && number <= allowed.max;
}

function configProblems({ params = {} }: Declaration, config: Values): string[] {
  const names = Object.keys(params);
  const undeclared = Object.keys(config).filter((name) => !names.includes(name));
  return [
    ...undeclared.map((name) => `"${oneLine(name)}" is not a declared param. ${suggest(name, names)}`),
    ...Object.entries(params).flatMap(([name, allowed]) => {
      const value = entryOf(config, name);
      if (value !== undefined && allows(allowed, value)) return [];
      const given = value === undefined ? "is missing" : `is ${oneLine(JSON.stringify(value))}`;
      return [`${name} ${given}, and must be ${oneLine(allowedText(allowed), 300)}.`];
    }),
  ];
}

export function checkConfigs(plan: Declaration, configs: readonly Values[]): void {
  const problems = configs.flatMap((config, i) => configProblems(plan, config).map((each) => `configs[${i}]: ${each}`));
  if (problems.length) throw refusal("invalid_params", problems);
}

function* problemsOf(plan: Declaration): Generator<string> {
  const readings = (plan.readings ?? []).map(({ name }) => name);
  const noReading = (name: string) => `there is no reading "${oneLine(name)}". ${suggest(name, readings)}`;
  for (const field of ["readings", "actions"] as const) {
    const names = (plan[field] ?? []).map(({ name }) => name);
    for (const [i, name] of names.entries()) if (names.indexOf(name) < i) yield `${field}: "${name}" is used twice.`;
  }
  for (const [name, allowed] of Object.entries(plan.params ?? {})) {
    if (!VARIABLE.test(name)) yield `params: "${oneLine(name)}" can't name a variable. Use letters, digits and _.`;
    else if (RESERVED.test(name)) yield `params: Rookery sets ${name} itself.`;
    if (!Array.isArray(allowed) && allowed.min > allowed.max) yield `params.${name}: min is above max.`;
  }
  if (plan.metric !== undefined && !readings.includes(plan.metric)) yield `metric: ${noReading(plan.metric)}`;
  if (plan.objective_kind === "optimize" && !(plan.metric && plan.goal)) {
    yield "To optimize, give a goal and a metric, which names one of the readings.";
  }
  if (plan.baseline !== undefined && !plan.metric) yield "baseline: there is no metric to compare with it.";
  if (typeof plan.baseline === "object") yield* configProblems(plan, plan.baseline).map((each) => `baseline: ${each}`);
  if (plan.objective_kind === "condition" && !plan.condition) yield "condition: is required for this objective_kind.";
  for (const clause of plan.condition ? parseCondition(plan.condition) : []) {
    if (typeof clause === "string") yield `condition: ${clause}`;
    else if (!readings.includes(clause.reading)) yield `condition: ${noReading(clause.reading)}`;
  }
  if ((plan.budget_unit === "look") !== (plan.budget_meter === "look")) {
    yield 'budget_unit and budget_meter must both be "look", or neither.';
  } else if (budgetOf(plan) > MAX_BUDGET) yield "budget_total: must be a year at most.";
}

export function checkDeclaration(plan: Declaration): void {
  const problems = [...problemsOf(plan)];
  if (problems.length) throw refusal("invalid_params", problems);
}

/** Every combination, with the last param changing fastest. */
export function grid(params: Record<string, Values[string][]>): Values[] {
  const size = Object.values(params).reduce((product, values) => product * values.length, 1);
  if (size > MAX_TRIALS) {
    throw new RookeryError(
      "limit_exceeded",
      `The params make ${size} trials, and a campaign has ${MAX_TRIALS} at most.`,
    );
  }
  return Object.entries(params).reduce<Values[]>(
    (configs, [name, values]) => configs.flatMap((config) => values.map((value) => ({ ...config, [name]: value }))),
    [{}],
  );
}

/** All that an approval lets run. Continued lines are indented, so that none can pass for a field of its own. */
export function declarationText(plan: Declaration): string {
  const total = budgetOf(plan);
  const lines = [
    `machine: ${plan.connection}, in ${plan.remote_dir ?? "its default directory"}`,
    `command: ${plan.command}`,
    ...Object.entries(plan.params ?? {}).map(([name, allowed]) => `param ${name}: ${allowedText(allowed)}`),
    ...(plan.readings ?? []).map(({ name, command }) => `reading ${name}: ${command}`),
    ...(plan.actions ?? []).map(({ name, command }) => `action ${name}: ${command}`),
    ...(typeof plan.baseline === "object" ? [`baseline: ${valuesText(plan.baseline)}`] : []),
    `budget: ${plan.budget_meter === "look" ? `${total} looks, with no time limit` : `${durationText(total)} (${plan.budget_meter})`}, ${plan.max_rounds} rounds`,
  ];
  return lines.map((each) => each.replaceAll("\n", "\n    ")).join("\n");
}
