import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const root = dirname(createRequire(import.meta.url).resolve("rookery/package.json"));

/** A file that ships with Rookery, found the same way from the source and from the build. */
export function packageFile(...path: string[]): string {
  return join(root, ...path);
}
