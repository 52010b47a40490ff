// Seeded damage to good input. FUZZ_SCALE=50 runs fifty times as many cases, and FUZZ_SEED picks other ones.
import * as fc from "fast-check";
import { expect } from "vitest";
import { RookeryError } from "../../protocol/errors.ts";

const SCALE = Number(process.env.FUZZ_SCALE ?? 1);
const MAX_ERROR = 20_000;

export const FUZZ_TIMEOUT = { timeout: 60_000 * SCALE };

export const fuzz = (cases, arbitrary, check) =>
  fc.assert(fc.asyncProperty(arbitrary, check), {
    numRuns: Math.ceil(cases * SCALE),
    seed: Number(process.env.FUZZ_SEED ?? 1),
    // Smaller cases are found by running more of them, and a hang would be waited for each time.
    endOnFailure: true,
  });

/** What the engine says when code meets a value that it didn't expect. */
const ENGINE_WORDS =
  /Cannot (read|convert|destructure|use 'in'|set prop)|is not (a function|iterable)|call stack|circular structure|\[object Object\]|Invalid (array|string|time) |must be of type|\bE[A-Z]{4,}:/;

export function expectClear(message) {
  expect(message).toMatch(/\w/);
  expect(message).not.toMatch(ENGINE_WORDS);
  expect(message.length).toBeLessThan(MAX_ERROR);
}

/** The call's result, or undefined if it was refused in plain words. Any other failure is thrown on. */
export async function resultOrRefusal(call) {
  try {
    return await call();
  } catch (error) {
    if (!(error instanceof RookeryError) || error.kind === "internal_error") throw error;
    expectClear(error.message);
    return undefined;
  }
}

const nested = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, "x");

const ODD_NAMES = [
  "",
  " ",
  "__proto__",
  "constructor",
  "toString",
  "input",
  "end",
  "a.b",
  "a#2",
  "é😀",
  "\ud800",
  "a\0b",
];
const ODD_VALUES = [
  ...ODD_NAMES,
  ...[null, true, false, 0, -1, 0.5, 1e21, "1", "x".repeat(5000), "[]", '{"a":', "a\nb"],
  ...[[], {}, [null], [[]], [{}], { "": "" }, { toString: 1 }, JSON.parse('{"__proto__":{"name":"x"}}')],
  nested(40, (inner) => [inner]),
];

/** Any number, evenly: fast-check would favour small ones, and so the start of a file. */
const place = fc.noBias(fc.nat(1e6));
const at = (list, number) => list[number % list.length];

const slotsIn = (holder) =>
  Object.entries(holder).flatMap(([key, value]) => [
    { holder, key },
    ...(typeof value === "object" && value !== null ? slotsIn(value) : []),
  ]);

const put = (holder, key, value) =>
  Object.defineProperty(holder, key, {
    value: structuredClone(value),
    enumerable: true,
    writable: true,
    configurable: true,
  });

const VALUE_EDITS = {
  odd: ({ holder, key }, number) => put(holder, key, at(ODD_VALUES, number)),
  copy: ({ holder, key }, _number, other) => put(holder, key, other.holder[other.key]),
  remove: ({ holder, key }) => (Array.isArray(holder) ? holder.splice(key, 1) : delete holder[key]),
  add: ({ holder, key }, number, other) =>
    put(
      holder,
      Array.isArray(holder) ? holder.length : number % 2 ? other.key : at(ODD_NAMES, number >> 1),
      holder[key],
    ),
  /** Everywhere, so that the file may still be sound with an odd name in it. */
  rename({ holder, key }, number, _other, slots) {
    const old = holder[key];
    if (typeof old !== "string") return;
    for (const each of slots) if (each.holder[each.key] === old) put(each.holder, each.key, at(ODD_NAMES, number));
  },
};

const edits = (kinds) =>
  fc.array(fc.tuple(fc.constantFrom(...Object.keys(kinds)), place, place), { minLength: 1, maxLength: 3 });

/** A JSON value with a few of its parts changed. */
export const damagedValue = (good) =>
  edits(VALUE_EDITS).map((list) => {
    const value = JSON.parse(JSON.stringify(good));
    for (const [kind, where, number] of list) {
      const slots = slotsIn(value);
      if (slots.length) VALUE_EDITS[kind](at(slots, where), number, at(slots, number), slots);
    }
    return value;
  });

const SYNTAX = [
  ..."{}[]\"'`:,-#&*!|>%\\\t\r\n\0\ufeff",
  ...[
    "{{",
    "}}",
    "${",
    "\n---\n",
    "\n```\n",
    " &a ",
    " *a ",
    "&a [*a]",
    "<<: ",
    "? ",
    "!!binary ",
    "!!set ",
    "/*",
    "//",
  ],
  "[".repeat(20_000),
];

const TEXT_EDITS = {
  insert: (text, i, number) => text.slice(0, i) + at(SYNTAX, number) + text.slice(i),
  change: (text, i, number) => text.slice(0, i) + at(text, number) + text.slice(i + 1),
  remove: (text, i, number) => text.slice(0, i) + text.slice(i + 1 + (number % 20)),
  repeat: (text, i, number) => text.slice(0, i + (number % 200)) + text.slice(i),
  cut: (text, i) => text.slice(0, i + 1),
};

/** A text with a few of its characters changed. */
export const damagedText = (good) =>
  edits(TEXT_EDITS).map((list) =>
    list.reduce((text, [kind, where, number]) => TEXT_EDITS[kind](text, where % text.length, number) || " ", good),
  );
