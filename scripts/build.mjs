// Bundles the source into dist/. One file loads much faster than a hundred, and heavy parts stay in chunks of their own.
import { readFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const { dependencies } = JSON.parse(readFileSync(`${root}package.json`, "utf8"));

/** These load at every start, and take a fraction of the time when bundled. */
const BUNDLED = [
  "zod",
  "ws",
  "commander",
  "json-rpc-2.0",
  "jsonc-parser",
  "lowdb",
  "yaml",
  "diff",
  "croner",
  "nanoid",
  "fastest-levenshtein",
  "@agentclientprotocol/sdk",
];

rmSync(`${root}dist/chunks`, { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: {
    host: "src/host.ts",
    client: "protocol/connect.ts",
    cli: "src/cli/main.ts",
    surveyor: "src/agents/surveyor/main.ts",
    "sandbox-thread": "src/runs/sandbox/thread.ts",
  },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  // Its build for Node is some 70 files, and reads process.env at every token.
  alias: { yaml: "./node_modules/yaml/browser/index.js" },
  mainFields: ["module", "main"],
  external: [...Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)), "bufferutil", "utf-8-validate"],
  // Bundled CommonJS packages still call require() for Node's own modules.
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
  logLevel: "warning",
});

// This part runs inside QuickJS, which has no modules of Node's.
await build({
  absWorkingDir: root,
  entryPoints: { "sandbox-guest": "src/runs/sandbox/guest/main.ts" },
  outdir: "dist",
  bundle: true,
  format: "iife",
  globalName: "guest",
  target: "es2023",
  logLevel: "warning",
});

await import("./build-panel.mjs");
