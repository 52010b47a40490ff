// JSONLogic, but reading a field that isn't there is an error, and the texts "false" and "0" are false.
import { messageOf } from "../../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../../protocol/format/text.ts";
import { isRecord } from "../../../../protocol/objects.ts";
import { findJson } from "../../../lib/json-output.ts";

/** In their second argument, `var` reads the item at hand. */
const ITERATING = ["map", "filter", "reduce", "all", "some", "none"];
const OPERATORS = new Set([
  ..."var missing missing_some if == === != !== ! not !! and or > >= < <=".split(" "),
  ..."max min + - * / % merge in cat substr length".split(" "),
  ...ITERATING,
]);

const FALSE_TEXT = /^\s*(false|0)\s*$/i;

/** An output as data: the JSON in it, or else its text under `raw`. */
export function dataOf(output: string): unknown {
  const found = findJson(output)?.value;
  // Prose can hold something like JSON by chance, as in "see [1]", so `raw` is always there.
  return Array.isArray(found) ? Object.assign(found, { raw: output }) : { raw: output, ...(isRecord(found) && found) };
}

/** The value at a dotted path. Throws if there is none, and says what there is. */
export function fieldOf(data: unknown, path: string): unknown {
  const keys = path ? path.split(".") : [];
  return keys.reduce((value, key, i) => {
    if (value !== null && Object.hasOwn(Object(value), key)) return (value as Record<string, unknown>)[key];
    const owner = keys.slice(0, i).join(".") || "the result";
    const has = isRecord(value) ? suggest(key, Object.keys(value)) : `It is ${oneLine(JSON.stringify(value))}.`;
    throw new Error(`${owner} has no field "${oneLine(key)}". ${has}`);
  }, data);
}

/** The first names of the paths that a condition reads. Throws if it is no JSONLogic. */
export function namesRead(logic: unknown, names = new Set<string>()): Set<string> {
  if (Array.isArray(logic)) for (const each of logic) namesRead(each, names);
  if (!isRecord(logic)) return names;
  const [operator = "", ...others] = Object.keys(logic);
  if (!operator || others.length)
    throw new Error('each object in a condition has one operator. Join several with "and".');
  if (!OPERATORS.has(operator))
    throw new Error(`"${oneLine(operator)}" is no operator. ${suggest(operator, OPERATORS)}`);
  const operands = [logic[operator]].flat();
  const paths = { var: operands.slice(0, 1), missing: operands, missing_some: [operands[1]].flat() }[operator] ?? [];
  for (const path of paths) {
    if (isRecord(path)) throw new Error(`the path of "${operator}" must be written out.`);
    names.add(String(path ?? "").split(".", 1)[0] ?? "");
  }
  operands.forEach((operand, i) => {
    namesRead(operand, i === 1 && ITERATING.includes(operator) ? new Set() : names);
  });
  return names;
}

export async function holds(logic: unknown, data: unknown): Promise<boolean> {
  const { LogicEngine, defaultMethods } = await import("json-logic-engine");
  const engine = new LogicEngine(defaultMethods, { disableInterpretedOptimization: true });
  // A command line and a form give only text, and `--var deploy=false` must not deploy.
  const truthy = engine.truthy.bind(engine);
  engine.truthy = (value: unknown) => !(typeof value === "string" && FALSE_TEXT.test(value)) && truthy(value);
  engine.addMethod("var", ([path, ...fallback]: unknown[], context: unknown) => {
    try {
      return fieldOf(context, String(path ?? ""));
    } catch (error) {
      if (fallback.length) return fallback[0];
      throw error;
    }
  });
  try {
    // The JSON parser's objects have no prototype, which the engine trips on.
    return Boolean(engine.truthy(engine.run(structuredClone(logic), data)));
  } catch (error) {
    throw new Error(Number.isNaN(error) ? "it treats as a number something that is none." : messageOf(error));
  }
}
