// Bundles the source into dist/. One file loads much faster than a hundred, and heavy parts stay in chunks of their own.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build, type ChunkingContext, type OutputOptions, type Plugin } from "rolldown";
import { ENTRIES } from "../records/package-files.ts";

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
const EXTERNAL = [
  ...Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
  "bufferutil",
  "utf-8-validate",
  "rolldown",
];

/** What a process starts from. The modules that the same ones of these need make one chunk. */
const STARTS = {
  client: "protocol/connect.ts",
  commands: "src/cli/program.ts",
  background: "src/cli/run-host.ts",
  host: "src/host.ts",
  server: "src/server/http.ts",
};

const LOADED_BEFORE: Record<string, string> = { commands: "client", server: "host" };

const needs = new Map<string, Set<string>>();

function staticImports(start: string, graph: ChunkingContext): Set<string> {
  const found = new Set([root + start]);
  for (const each of found) for (const next of graph.getModuleInfo(each)?.importedIds ?? []) found.add(next);
  return found;
}

function chunkOf(id: string, graph: ChunkingContext): string | undefined {
  // The client loads it on demand, and must not get the server with it.
  if (id.includes("/node_modules/ws/")) return "ws";
  const starts = Object.entries(STARTS)
    .filter(([name, start]) => needs.getOrInsertComputed(name, () => staticImports(start, graph)).has(id))
    .map(([name]) => name);
  return starts.filter((name) => !starts.includes(LOADED_BEFORE[name] ?? "")).join("-") || undefined;
}

/** The folders of the packages whose code is in dist/. Their licences ask that their notices go with it. */
const copied = new Set<string>();
const notePackages: Plugin = {
  name: "note-packages",
  renderChunk(_code, { moduleIds }) {
    for (const id of moduleIds)
      for (const folder of /^.*\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(id) ?? []) copied.add(folder);
  },
};

function noticeOf(folder: string) {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  const texts = files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
  return [`## ${name} ${version} (${license})`, ...texts].join("\n\n");
}

const bundle = (input: Record<string, string>, output?: OutputOptions) =>
  build({
    input,
    cwd: root,
    platform: "node",
    transform: { target: "node26", define: { ROOKERY_BUILT: "true" } },
    resolve: {
      alias: {
        // Its build for Node is some 70 files, and reads process.env at every token.
        yaml: `${root}node_modules/yaml/browser/index.js`,
        "node:process": `${root}scripts/global-process.ts`,
      },
      mainFields: ["module", "main"],
    },
    external: (id) => EXTERNAL.some((name) => id === name || id.startsWith(`${name}/`)),
    plugins: [notePackages],
    preserveEntrySignatures: "allow-extension",
    logLevel: "warn",
    checks: { pluginTimings: false },
    output: {
      dir: `${root}dist`,
      chunkFileNames: "chunks/[name]-[hash].js",
      comments: { legal: true, jsdoc: false, annotation: false },
      ...output,
    },
  });

rmSync(`${root}dist/chunks`, { recursive: true, force: true });
const { cli, "background-host": background, "sandbox-guest": guest, ...standalone } = ENTRIES;
for (const [name, source] of Object.entries(standalone)) await bundle({ [name]: source });
await bundle({ "sandbox-guest": guest }, { format: "iife", name: "guest" });
await bundle(
  { host: STARTS.host, client: STARTS.client, cli, "background-host": background },
  { codeSplitting: { includeDependenciesRecursively: false, groups: [{ name: chunkOf }] } },
);
const notices = [...copied].sort().map(noticeOf);
writeFileSync(`${root}dist/LICENSES.md`, `${["# Bundled packages", ...notices].join("\n\n")}\n`);

await import("./build-panel.ts");
