import { createRequire } from "node:module";
import type * as Yaml from "yaml";
import { messageOf } from "../../protocol/errors.ts";
import { oneLine } from "../../protocol/text.ts";
import { isTooDeep, TOO_DEEP } from "../../protocol/validate.ts";

/** Loaded on first use. */
export const yamlLibrary = (): typeof Yaml => createRequire(import.meta.url)("yaml");

/** The library's own check compares each key with all before it. */
function repeatedKey(document: Yaml.Document): Yaml.Scalar | undefined {
  const { isScalar, visit } = yamlLibrary();
  let repeated: Yaml.Scalar | undefined;
  visit(document, {
    Map(_place, { items }) {
      const seen = new Set<unknown>();
      const keys = items.map(({ key }) => key).filter((key) => isScalar(key));
      repeated ??= keys.find(({ value }) => seen.has(value) || !seen.add(value));
    },
  });
  return repeated;
}

/** YAML's tree and its value. `wrong` makes the error to throw, from an offset in the text and a cause. */
export function parseYaml(text: string, wrong: (offset: number, cause: string) => Error) {
  const invalid = (offset: number, cause: string) => wrong(offset, `not valid YAML: ${cause}.`);
  const options = { merge: true, prettyErrors: false, uniqueKeys: false, logLevel: "error" } as const;
  const document = yamlLibrary().parseDocument(text, options);
  const [error] = document.errors;
  if (error?.code === "RESOURCE_EXHAUSTION") throw wrong(error.pos[0], TOO_DEEP);
  if (error) throw invalid(error.pos[0], error.message);
  let value: unknown;
  try {
    value = document.toJS();
  } catch (cause) {
    throw cause instanceof RangeError ? wrong(0, TOO_DEEP) : invalid(0, messageOf(cause));
  }
  // An alias inside its own anchor is endlessly deep.
  if (isTooDeep(value)) throw wrong(0, TOO_DEEP);
  const repeated = repeatedKey(document);
  if (repeated) throw invalid(repeated.range?.[0] ?? 0, `the key "${oneLine(String(repeated.value))}" is given twice`);
  return { tree: document.contents, value };
}
