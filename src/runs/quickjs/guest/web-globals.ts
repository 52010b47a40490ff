// Runs inside QuickJS: the plain globals of Node and the web that the language itself lacks.
import type { Conversions, UrlParts } from "../conversions.ts";

type Pair = [string, string];

const { parse, stringify } = JSON;

function clone(value: unknown, seen: Map<unknown, unknown>): unknown {
  if (typeof value === "function" || typeof value === "symbol")
    throw new TypeError(`A ${typeof value} can't be cloned.`);
  if (typeof value !== "object" || value === null) return value;
  if (seen.has(value)) return seen.get(value);
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof Error) return Object.assign(new Error(value.message), { name: value.name });
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return (value as Uint8Array).slice(0);
  const copy = value instanceof Map ? new Map() : value instanceof Set ? new Set() : Array.isArray(value) ? [] : {};
  seen.set(value, copy);
  const of = (each: unknown) => clone(each, seen);
  if (copy instanceof Map) for (const [key, each] of value as typeof copy) copy.set(of(key), of(each));
  else if (copy instanceof Set) for (const each of value as typeof copy) copy.add(of(each));
  else for (const [key, each] of Object.entries(value)) Object.assign(copy, { [key]: of(each) });
  return copy;
}

export function installWebGlobals(convert: (request: string) => string): void {
  function host<Name extends keyof Conversions>(name: Name, ...args: Parameters<Conversions[Name]>) {
    const { value, error } = parse(convert(stringify([name, ...args])));
    if (error !== undefined) throw new TypeError(error);
    return value as ReturnType<Conversions[Name]>;
  }

  const owners = new WeakMap<URLSearchParams, { read(): string; write(query: string): void }>();

  class URLSearchParams {
    #own: Pair[] = [];

    constructor(given: string | Iterable<Pair> | Record<string, string> = "") {
      if (typeof given === "string") this.#own = host("parseQuery", given);
      else for (const [key, value] of Symbol.iterator in given ? given : Object.entries(given)) this.append(key, value);
    }
    get #pairs(): Pair[] {
      const owner = owners.get(this);
      return owner ? host("parseQuery", owner.read()) : this.#own;
    }
    set #pairs(pairs: Pair[]) {
      this.#own = pairs;
      owners.get(this)?.write(host("formatQuery", pairs));
    }
    get size() {
      return this.#pairs.length;
    }
    append = (key: string, value: string) => {
      const pairs = this.#pairs;
      pairs.push([`${key}`, `${value}`]);
      this.#pairs = pairs;
    };
    delete = (key: string, value?: string) => {
      this.#pairs = this.#pairs.filter(
        (pair) => pair[0] !== `${key}` || (value !== undefined && pair[1] !== `${value}`),
      );
    };
    set = (key: string, value: string) => {
      const at = this.#pairs.findIndex(([name]) => name === `${key}`);
      const rest = this.#pairs.filter(([name]) => name !== `${key}`);
      this.#pairs = rest.toSpliced(at < 0 ? rest.length : at, 0, [`${key}`, `${value}`]);
    };
    sort = () => {
      this.#pairs = this.#pairs.toSorted(([a], [b]) => Number(a > b) - Number(a < b));
    };
    getAll = (key: string) => this.#pairs.flatMap(([name, value]) => (name === `${key}` ? [value] : []));
    get = (key: string) => this.getAll(key)[0] ?? null;
    has = (key: string, value?: string) => this.getAll(key).some((each) => value === undefined || each === `${value}`);
    entries = () => this.#pairs.map((pair): Pair => [...pair]).values();
    keys = () => this.#pairs.map(([key]) => key).values();
    values = () => this.#pairs.map(([, value]) => value).values();
    forEach = (visit: (value: string, key: string) => void) => {
      for (const [key, value] of this.#pairs) visit(value, key);
    };
    toString = () => host("formatQuery", this.#pairs);
    [Symbol.iterator] = this.entries;
  }

  class URL {
    #parts: UrlParts;
    readonly searchParams = new URLSearchParams();

    constructor(text: unknown, base?: unknown) {
      this.#parts = host("url", String(text), base === undefined ? null : String(base));
      const write = (part: keyof UrlParts) => (value: string) => {
        this.#parts = host("url", this.#parts.href, null, part, String(value));
      };
      for (const part of Object.keys(this.#parts) as (keyof UrlParts)[])
        Object.defineProperty(this, part, { get: () => this.#parts[part], set: write(part) });
      owners.set(this.searchParams, { read: () => this.#parts.search, write: write("search") });
    }
    static parse(text: unknown, base?: unknown) {
      try {
        return new URL(text, base);
      } catch {
        return null;
      }
    }
    static canParse = (text: unknown, base?: unknown) => URL.parse(text, base) !== null;
    toString = () => this.#parts.href;
    toJSON = this.toString;
  }

  Object.assign(globalThis, {
    URL,
    URLSearchParams,
    TextEncoder: class {
      encode = (text = "") => Uint8Array.from(host("encode", String(text)));
    },
    TextDecoder: class {
      readonly encoding: string;
      constructor(encoding = "utf-8") {
        this.encoding = encoding;
      }
      decode = (bytes: Uint8Array) => host("decode", [...new Uint8Array(bytes)], this.encoding);
    },
    atob: (text: unknown) => host("atob", String(text)),
    btoa: (text: unknown) => host("btoa", String(text)),
    structuredClone: (value: unknown) => clone(value, new Map()),
    queueMicrotask: (work: () => void) => void Promise.resolve().then(work),
  });
}
