import { oneLine } from "../../../protocol/format/text.ts";
import type { Values } from "../../../protocol/methods/oncall/index.ts";

const NUMBER = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const CLAUSE = /^([\w.-]+)\s*(<=|>=|==|!=|<|>|=|\scontains\s)\s*(.+)$/;

/** A number where the text is one. */
export function asValue(text: string): string | number {
  const trimmed = text.trim();
  return NUMBER.test(trimmed) && Number.isFinite(Number(trimmed)) ? Number(trimmed) : trimmed;
}

interface Clause {
  reading: string;
  operator: string;
  operand: string | number;
}

/** The comparisons of a condition. One that makes no sense is given as a text that says why. */
export function parseCondition(condition: string): (Clause | string)[] {
  const words = condition.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  if (words.some((word) => /^(or|\|\|)$/i.test(word))) return ['comparisons can be joined only by "and".'];
  const clauses: string[][] = [[]];
  for (const word of words) {
    if (/^(and|&&)$/i.test(word)) clauses.push([]);
    else clauses.at(-1)?.push(word);
  }
  return clauses.map((parts) => {
    const text = parts.join(" ");
    const [, reading, operator, given] = CLAUSE.exec(text) ?? [];
    if (!reading || !operator || !given || /^[<>=]/.test(given)) {
      return `"${oneLine(text)}" is not a reading, then <, <=, >, >=, ==, != or contains, then a value.`;
    }
    const unquoted = given.replace(/^(["'])(.*)\1$/, "$2");
    const operand = operator.includes("contains") ? unquoted : asValue(unquoted);
    if (/[<>]/.test(operator) && typeof operand !== "number") return `"${oneLine(given)}" is not a number.`;
    return { reading, operator: operator.trim(), operand };
  });
}

function holds({ reading, operator, operand }: Clause, readings: Values): boolean {
  if (!Object.hasOwn(readings, reading)) return false;
  const value = readings[reading];
  // A reading of "1.0" has become the number 1.
  if (operator === "contains") return String(value).includes(String(operand)) || value === asValue(String(operand));
  if (!/[<>]/.test(operator)) return (value === operand) !== (operator === "!=");
  if (typeof value !== "number" || typeof operand !== "number") return false;
  if (value === operand) return operator.endsWith("=");
  return value < operand === operator.startsWith("<");
}

export function meets(condition: string, readings: Values): boolean {
  return parseCondition(condition).every((clause) => typeof clause !== "string" && holds(clause, readings));
}
