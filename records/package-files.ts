import { createRequire } from "node:module";
import { dirname, join } from "node:path";

let root: string | undefined;

/** A file that ships with Rookery, found the same way from the source and from the build. */
export function packageFile(...path: string[]): string {
  root ??= dirname(createRequire(import.meta.url).resolve("rookery/package.json"));
  return join(root, ...path);
}
