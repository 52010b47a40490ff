import * as fc from "fast-check";
import { expect, test } from "vitest";
import { findJson, schemaProblems } from "../../src/lib/json-output.ts";

test.each([
  ['{"a":1}', { a: 1 }],
  ["null", null],
  ['Here it is:\n```json\n{"a":1}\n```\nSee [1].', { a: 1 }],
  ['I said "{ so [1]:\n{"a":"}\\"","b":[2]} as in [3]', { a: '}"', b: [2] }],
  ["Nothing to report.\nnull", null],
])("JSON is found in %j", (text, value) => {
  expect(findJson(text)).toEqual({ value });
});

test("prose, and a good piece of a broken object, are no JSON", () => {
  for (const text of ["just {words}", '{"a": {"b": 1}, oops}', "{".repeat(200_000)])
    expect(findJson(text)).toBeUndefined();
});

test("any object is found after prose, bare or fenced", async () => {
  await fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.jsonValue(), { minKeys: 1 }), fc.boolean(), (value, fenced) => {
      const json = JSON.stringify(value, null, 1);
      expect(findJson(`The result {is}:\n${fenced ? `\`\`\`json\n${json}\n\`\`\`` : json}\nDone.`)).toEqual({
        value: JSON.parse(json),
      });
    }),
    { seed: 4, numRuns: 500 },
  );
});

test("a schema's complaint names the place", async () => {
  const schema = { type: "object", properties: { count: { type: "number" } }, required: ["count"] };
  expect(await schemaProblems(schema, '{"count": 1}')).toBeUndefined();
  expect(await schemaProblems(schema, '{"count": "1"}')).toContain("#/count");
  expect(await schemaProblems({}, "words")).toBe("The reply holds no JSON.");
});

test.each([
  "http://json-schema.org/draft-04/schema#",
  "http://json-schema.org/draft-06/schema#",
  "https://json-schema.org/draft-07/schema",
  "https://json-schema.org/draft/2019-09/schema",
  "https://json-schema.org/draft/2020-12/schema",
  "http://json-schema.org/schema#",
])("a schema that declares %s is used", async ($schema) => {
  const schema = { $schema, type: "object", properties: { n: { type: "number" } } };
  expect(await schemaProblems(schema, '{"n": 1}')).toBeUndefined();
  expect(await schemaProblems(schema, '{"n": "1"}')).toContain("#/n");
});
