// A watched path is compared, not listened to: that also works on a network mount, and across the host's downtime.
import { hash } from "node:crypto";
import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";

const MAX_ENTRIES = 10_000;
const PASSED_OVER = new Set([".git", "node_modules"]);

export interface Snapshot {
  /** Each file's size and times. */
  files: Map<string, string>;
  fingerprint: string;
}

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Links are not followed. The `home` is left out, or each firing's records would cause the next. */
export function snapshot(root: string, home: string): Snapshot {
  const files = new Map<string, string>();
  const paths = [root];
  for (const path of paths) {
    const stat = unlessGone(() => lstatSync(path));
    if (stat && !stat.isDirectory()) files.set(path, `${stat.size} ${stat.mtimeMs} ${stat.ino}`);
    if (!stat?.isDirectory() || path === home) continue;
    const names = unlessGone(() => readdirSync(path)) ?? [];
    if (paths.length + names.length > MAX_ENTRIES) {
      throw new Error(`${root} has over ${MAX_ENTRIES} entries. Watch a smaller folder.`);
    }
    for (const name of names.sort()) if (!PASSED_OVER.has(name)) paths.push(join(path, name));
  }
  return { files, fingerprint: hash("sha256", JSON.stringify([...files])).slice(0, 24) };
}

export function differences(before: Snapshot, after: Snapshot): string[] {
  const paths = new Set([...after.files.keys(), ...before.files.keys()]);
  return [...paths].flatMap((path) => {
    const [was, is] = [before.files.get(path), after.files.get(path)];
    return was === is ? [] : [`${!was ? "added" : is ? "changed" : "removed"}: ${path}`];
  });
}
