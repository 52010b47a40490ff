// Patterns for hosts and paths.
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { isAbsolute, relative, resolve } from "node:path";
import { isInside, realPath } from "../../lib/files.ts";

const DEFAULT_PORTS: Record<string, string> = { "http:": "80", "https:": "443" };

/**
 * The first of these that covers the address: `example.com`, `*.example.com` or `example.com:8443`.
 * A pattern without a port covers the scheme's usual one, or with `anyPort` all of them.
 */
export function matchingHost(patterns: readonly string[] = [], address: string, anyPort = false): string | undefined {
  const url = URL.parse(address);
  if (!url) return undefined;
  const hostname = url.hostname.replace(/\.$/, "");
  return patterns.find((pattern) => {
    const [, name = "", port] = /^(.*?)(?::(\d+))?$/s.exec(pattern.toLowerCase()) ?? [];
    if (port ? port !== (url.port || DEFAULT_PORTS[url.protocol]) : url.port && !anyPort) return false;
    return name === "*" || name === hostname || (name.startsWith("*.") && hostname.endsWith(name.slice(1)));
  });
}

/** As in .gitignore, a pattern with no slash but a final one holds at any depth. */
export function expand(pattern: string): string {
  const trimmed = pattern.replace(/(?<=.)\/$/, "");
  if (/^~(\/|$)/.test(trimmed)) return homedir() + trimmed.slice(1);
  return trimmed.includes("/") || /^\.\.?$/.test(trimmed) ? trimmed : `**/${trimmed}`;
}

/** A listing tries each pattern on every file. */
const compiled = new Map<string, { base: string; matches?: (path: string) => boolean }>();

function compile(pattern: string) {
  const picomatch: typeof import("picomatch") = createRequire(import.meta.url)("picomatch");
  const { base, glob } = picomatch.scan(pattern, { unescape: true });
  return { base, matches: glob ? picomatch([glob, `${glob}/**`], { dot: true }) : undefined };
}

/** The first of these globs that covers an absolute path, or a directory above it. */
export function matchingPath(patterns: readonly string[] = [], workdir: string, path: string): string | undefined {
  // An accented letter has two spellings in Unicode.
  const composed = path.normalize();
  return patterns.find((pattern) => {
    const { base, matches } = compiled.getOrInsertComputed(expand(pattern).normalize(), compile);
    // An agent can make links in its workdir, so only those in an absolute pattern are followed.
    const root = (isAbsolute(base) ? realPath(base) : resolve(workdir, base)).normalize();
    if (!isInside(root, composed)) return false;
    return matches?.(relative(root, composed) || ".") ?? true;
  });
}
