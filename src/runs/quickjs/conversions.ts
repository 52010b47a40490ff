// What the guest's URL and text globals need from Node. Each is a pure function, and takes and gives only JSON.
const URL_PARTS = [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const;

export type UrlParts = Record<(typeof URL_PARTS)[number], string>;

const conversions = {
  url(text: string, base: string | null, part?: keyof UrlParts, value?: string) {
    const url = new URL(text, base ?? undefined);
    if (part && URL_PARTS.includes(part)) Reflect.set(url, part, String(value));
    return Object.fromEntries(URL_PARTS.map((name) => [name, url[name]])) as UrlParts;
  },
  parseQuery: (text: string): [string, string][] => [...new URLSearchParams(text)],
  formatQuery: (pairs: [string, string][]) => String(new URLSearchParams(pairs)),
  encode: (text: string) => [...new TextEncoder().encode(text)],
  decode: (bytes: number[], label: string) => new TextDecoder(label).decode(Uint8Array.from([...bytes])),
  atob: (text: string) => atob(text),
  btoa: (text: string) => btoa(text),
};

export type Conversions = typeof conversions;

/** The guest's memory limit doesn't cover the host's work. */
const MAX_REQUEST = 4 * 1024 * 1024;

export function convert(request: string): string {
  try {
    if (request.length > MAX_REQUEST) throw new Error("The text is too long to convert: the limit is 4 MiB.");
    const [name, ...args] = JSON.parse(request) as [keyof Conversions, ...unknown[]];
    if (!Object.hasOwn(conversions, name)) throw new Error("There is no such conversion.");
    return JSON.stringify({ value: Reflect.apply(conversions[name], undefined, args) });
  } catch (error) {
    return JSON.stringify({ error: (error as Error).message });
  }
}
