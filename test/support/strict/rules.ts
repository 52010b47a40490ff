// What the strict servers share. A server's `faults` yields each reason for which the real API refuses a request.

/** A schema and every schema inside it. */
export function* schemasIn(schema) {
  if (typeof schema !== "object" || schema === null) return;
  yield schema;
  const named = [schema.properties, schema.$defs, schema.definitions].flatMap((each) => Object.values(each ?? {}));
  const others = [schema.items, schema.additionalProperties, schema.anyOf, schema.oneOf, schema.allOf].flat();
  for (const inner of [...named, ...others]) yield* schemasIn(inner);
}

/** OpenAI's checks of a function, the same in both of its APIs. */
export function* functionFaults({ name, parameters }, path) {
  if (!/^[\w-]{1,64}$/.test(name))
    yield `Invalid '${path}.name': string does not match pattern. Expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'.`;
  const invalid = `Invalid schema for function '${name}':`;
  if (parameters.type !== "object" || ["oneOf", "anyOf", "allOf", "enum", "not"].some((key) => key in parameters))
    yield `${invalid} schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.`;
  if (!parameters.properties) yield `${invalid} In context=(), object schema missing properties.`;
  for (const schema of schemasIn(parameters))
    if (schema.type === "array" && !schema.items) yield `${invalid} array schema missing items.`;
}

/** Every object inside a value, at any depth. */
export function* objectsIn(value) {
  if (typeof value !== "object" || value === null) return;
  yield value;
  for (const inner of Object.values(value)) yield* objectsIn(inner);
}

const FILE_FORMS = {
  "image/png": /^\x89PNG.*IEND.{4}$/s,
  "image/jpeg": /^\xff\xd8.*\xff\xd9$/s,
  "image/gif": /^GIF8/,
  "image/webp": /^RIFF.{4}WEBP/s,
  "application/pdf": /^%PDF-.*%%EOF\s*$/s,
};

/** Whether these bytes are a whole file of a type that the APIs take. */
export const isWholeFile = (type, base64) => FILE_FORMS[type]?.test(Buffer.from(base64, "base64").toString("latin1"));

export function isWholeDataUrl(url, kind) {
  const [, type, base64] = /^data:(.+?);base64,(.*)/s.exec(url) ?? [];
  return type?.startsWith(kind) && isWholeFile(type, base64);
}

export const without = (object, ...keys) =>
  Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
