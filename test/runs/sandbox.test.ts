import { expect, test } from "vitest";
import { runFunction } from "../../src/runs/quickjs/run-function.ts";

const limits = { scriptSeconds: 5, scriptMegabytes: 32 };
const run = (source, input?, more = {}, log?) => runFunction({ source, file: "f.js", limits, ...more }, input, log);

test("a module's default export gets JSON and gives JSON", async () => {
  const lines = [];
  const source = `const two = await 2;\nexport default async ({ n, text }) => { console.log("n", { n }); return [n * two, text]; }`;
  const text = "雪 🐦 \0 \ud800";
  expect(await run(source, { n: 4, text }, {}, (line) => lines.push(line))).toEqual([8, text]);
  expect(lines).toEqual(['n {"n":4}']);
});

test("nothing is left of one program for the next", async () => {
  await run("export default () => { globalThis.left = 1; Array.prototype.extra = 1; }");
  expect(await run("export default () => [typeof left, typeof [].extra]")).toEqual(["undefined", "undefined"]);
});

test.each([
  ["export default () => {\n  null.x;\n}", /^f\.js:2: TypeError/],
  ["\nexport default (;", /^f\.js:2: SyntaxError/],
  ["export const x = 1", /default export must be a function/],
  ['import fs from "node:fs"; export default () => 1', /no files, network, process/],
  ["export default () => process.env", /^f\.js:1: 'process' is not defined. The sandbox has no files/],
  ["export default () => new Promise(() => {})", /nothing can settle/],
  ["const f = () => f() + 1;\nexport default f", /^f\.js:1: Stack overflow/],
  ["export default () => JSON.parse('['.repeat(1e6))", /Stack overflow/],
  [
    "export default () => { const a = []; for (;;) try { a.push('x'.repeat(1e6) + a.length); } catch {} }",
    /scriptMegabytes is 32/,
  ],
  ["export default () => { const a = {}; a.a = a; return a; }", /circular/],
  ["export default () => { Array.prototype.join = () => '7'; }", /changed a built-in/],
])("%s fails with its cause", async (source, error) => {
  await expect(run(source)).rejects.toThrow(error);
});

test.concurrent.each([
  ["export default () => {\n  for (;;) try { for (;;) Math.abs(1); } catch {}\n}", /^f\.js:[12]: .*scriptSeconds is 1/],
  // QuickJS never looks at the clock in here, so the thread has to be ended from outside.
  ["export default () => Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)", /scriptSeconds is 1/],
])("%s is stopped", async (source, error) => {
  await expect(run(source, null, { limits: { ...limits, scriptSeconds: 1 } })).rejects.toThrow(error);
});

test("a signal stops it", async () => {
  const signal = AbortSignal.timeout(100);
  await expect(run("export default () => { for (;;); }", null, { signal })).rejects.toThrow(/stopped|aborted/);
});
