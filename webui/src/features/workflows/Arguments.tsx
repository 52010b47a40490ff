// A form's fields from a workflow's JSON Schema, and its arguments from those fields.
import { messageOf } from "../../../../protocol/errors.ts";
import { Field } from "../../ui/Dialog.tsx";

export interface Schema {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: unknown;
}

const choicesOf = (schema: Schema) => schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined);
const isNumber = ({ type }: Schema) => type === "number" || type === "integer";
const isTextList = ({ type, items }: Schema) => type === "array" && (items?.type ?? "string") === "string";
const isJson = (schema: Schema) => schema.type === "object" || (schema.type === "array" && !isTextList(schema));
const nameOf = (path: string[]) => JSON.stringify(path);

function Control({ schema, name, required }: { schema: Schema; name: string; required: boolean }) {
  const choices = choicesOf(schema);
  const usual = typeof schema.default === "object" ? JSON.stringify(schema.default) : schema.default?.toString();
  const placeholder = usual || (isTextList(schema) ? "One on each line" : isJson(schema) ? "JSON" : "");
  const shared = { name, required, placeholder: placeholder || (required ? undefined : "Optional") };
  if (isNumber(schema) && !choices)
    return <input {...shared} type="number" step={schema.type === "integer" ? 1 : "any"} />;
  if (!choices) return <textarea {...shared} rows={1} spellCheck={false} />;
  return (
    <select name={name} required={required}>
      <option value="">{usual ? `Default (${usual})` : "Not set"}</option>
      {choices.map((choice) => (
        <option key={String(choice)}>{String(choice)}</option>
      ))}
    </select>
  );
}

export function ArgumentFields({ schema, path = [] }: { schema: Schema; path?: string[] }) {
  return Object.entries(schema.properties ?? {}).map(([key, inner]) =>
    inner.properties ? (
      <ArgumentFields key={key} schema={inner} path={[...path, key]} />
    ) : (
      <Field key={key} label={[...path, key].join(" › ")} hint={inner.description}>
        <Control schema={inner} name={nameOf([...path, key])} required={schema.required?.includes(key) ?? false} />
      </Field>
    ),
  );
}

/** A field that was left empty is left out, so that the workflow's own default holds. */
export function argumentsFrom(
  schema: Schema | undefined,
  fields: Record<string, string>,
  path: string[] = [],
): unknown {
  if (schema?.properties) {
    const entries = Object.entries(schema.properties)
      .map(([key, inner]) => [key, argumentsFrom(inner, fields, [...path, key])])
      .filter(([, value]) => value !== undefined);
    return entries.length ? Object.fromEntries(entries) : undefined;
  }
  const text = fields[nameOf(path)];
  if (!schema || !text) return undefined;
  const choices = choicesOf(schema);
  if (choices) return choices.find((choice) => String(choice) === text);
  if (isNumber(schema)) return Number(text);
  if (isTextList(schema)) return text.split("\n").flatMap((line) => line.trim() || []);
  try {
    return isJson(schema) ? JSON.parse(text) : text;
  } catch (error) {
    throw new Error(`${path.join(".")} must be JSON: ${messageOf(error)}`);
  }
}
