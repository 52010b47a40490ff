import { createRequire } from "node:module";
import { dirname, join } from "node:path";

let root: string | undefined;

/** A file that ships with Rookery, found the same way from the source and from the build. */
export function packageFile(...path: string[]): string {
  root ??= dirname(createRequire(import.meta.url).resolve("rookery/package.json"));
  return join(root, ...path);
}

/** The source of all that runs in a process, a thread or a QuickJS of its own. The build makes each dist/NAME.js. */
export const ENTRIES = {
  cli: "src/cli/main.ts",
  "background-host": "src/cli/background-host.ts",
  surveyor: "src/agents/surveyor/main.ts",
  "pattern-thread": "src/lib/patterns/thread.ts",
  "search-thread": "src/features/search/thread.ts",
  "sandbox-helper": "src/features/sandbox/helper.ts",
  "sandbox-thread": "src/runs/quickjs/thread.ts",
  "sandbox-guest": "src/runs/quickjs/guest/main.ts",
};

/** The build defines it, and so do the tests, whose threads and processes are then those that ship. */
declare const ROOKERY_BUILT: true | undefined;
export const IS_BUILT = typeof ROOKERY_BUILT !== "undefined";

/** The build starts built files, and the source starts source files. */
export function entryFile(name: keyof typeof ENTRIES): string {
  return packageFile(IS_BUILT ? `dist/${name}.js` : ENTRIES[name]);
}
