import {
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
  visit,
} from "jsonc-parser";
import type * as z from "zod";
import { refusal } from "../../protocol/errors.ts";
import { isRecord } from "../../protocol/objects.ts";
import {
  check,
  isTooDeep,
  MAX_VALUES,
  normalize,
  type Problem,
  pathText,
  TOO_DEEP,
  TOO_MANY,
} from "../../protocol/validate.ts";

/** Locating a problem costs a pass over the file, and no message shows more than this. */
const MAX_LOCATED = 60;

/** A parsed file that can say where each of its values stands. */
export interface Document {
  value: unknown;
  /** `file:line:column` of a value, or of its nearest parent that exists. */
  locate(path: Problem["path"]): string;
}

export function locationIn(file: string, text: string, offset: number, firstLine = 1): string {
  const before = text.slice(0, offset).split(/\r\n?|\n/);
  return `${file}:${before.length + firstLine - 1}:${(before.at(-1)?.length ?? 0) + 1}`;
}

/** JSON as people write it, with comments and trailing commas. */
export function parseJsonDocument(file: string, text: string): Document {
  const errors: ParseError[] = [];
  const tooMuch = (cause: string) => refusal("config_validation_error", [`${locationIn(file, text, 0)}: ${cause}`]);
  let values = 0;
  const count = () => {
    if (++values > MAX_VALUES) throw tooMuch(TOO_MANY);
  };
  let tree: Node | undefined;
  let value: unknown;
  try {
    if (text.length > MAX_VALUES) visit(text, { onObjectProperty: count, onLiteralValue: count });
    tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
    value = tree && !errors.length ? getNodeValue(tree) : undefined;
  } catch (error) {
    throw error instanceof RangeError ? tooMuch(TOO_DEEP) : error;
  }
  if (isTooDeep(value)) throw tooMuch(TOO_DEEP);
  const [error] = errors;
  if (error) {
    const cause = printParseErrorCode(error.error)
      .replace(/\B[A-Z]/g, " $&")
      .toLowerCase();
    throw refusal("config_validation_error", [`${locationIn(file, text, error.offset)}: not valid JSON: ${cause}.`]);
  }
  return {
    value,
    locate(path) {
      const steps = path as (string | number)[];
      const node =
        steps.map((_, i) => tree && findNodeAtLocation(tree, steps.slice(0, i + 1))).findLast(Boolean) ?? tree;
      return locationIn(file, text, (node?.parent?.type === "property" ? node.parent : node)?.offset ?? 0);
    },
  };
}

/** Throws one refusal that gives each problem's file, line and place. */
export function refuseIn({ locate }: Document, problems: readonly Problem[]): never {
  const lines = problems.map(({ path, message }, i) =>
    [i < MAX_LOCATED && locate(path), pathText(path), message].filter(Boolean).join(": "),
  );
  throw refusal("config_validation_error", lines);
}

export function checkDocument<Schema extends z.ZodType>(schema: Schema, document: Document): z.output<Schema> {
  const checked = check(schema, document.value);
  return checked.problems ? refuseIn(document, checked.problems) : checked.value;
}

export const camelCase = (key: string) => key.replace(/_([a-z])/g, (_all, letter) => letter.toUpperCase());

/** A document in which camelCase keys and blank values are understood. Problems still point at what was typed. */
export function normalized(schema: z.ZodType, document: Document): Document {
  return {
    value: normalize(schema, document.value),
    locate(path) {
      let value = document.value;
      const typed = path.map((key) => {
        const spelling = isRecord(value) && typeof key === "string" && !(key in value) ? camelCase(key) : key;
        value = (value as Record<PropertyKey, unknown> | undefined)?.[spelling];
        return spelling;
      });
      return document.locate(typed);
    },
  };
}
