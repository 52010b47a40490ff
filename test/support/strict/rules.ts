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

export const without = (object, ...keys) =>
  Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
