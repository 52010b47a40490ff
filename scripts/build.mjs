// Bundles the source into dist/. One file loads much faster than a hundred, and heavy parts stay in chunks of their own.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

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
];

/** What a process starts from. The modules that the same ones of these need make one chunk. */
const STARTS = {
  client: "protocol/connect.ts",
  commands: "src/cli/program.ts",
  background: "src/cli/run-host.ts",
  host: "src/host.ts",
  server: "src/server/http.ts",
};

const LOADED_BEFORE = { commands: "client", server: "host" };

const needs = new Map();

function chunkOf(id, graph) {
  // The client loads it on demand, and must not get the server with it.
  if (id.includes("/node_modules/ws/")) return "ws";
  const starts = Object.keys(STARTS).filter((name) => {
    if (!needs.has(name)) {
      const found = new Set([root + STARTS[name]]);
      for (const each of found) for (const next of graph.getModuleInfo(each)?.importedIds ?? []) found.add(next);
      needs.set(name, found);
    }
    return needs.get(name).has(id);
  });
  const implied = (name) => starts.includes(LOADED_BEFORE[name]);
  return starts.filter((name) => !implied(name)).join("-") || undefined;
}

/** To `import` one of Node's modules is to load all that it loads on demand. For `node:http` that is the whole of fetch. */
const plainBuiltins = {
  name: "plain-builtins",
  renderChunk(code) {
    const plain = code.replace(
      /^import (\{.*\}) from ("node:(?!module").*");$/gm,
      (_line, names, id) => `const ${names.replaceAll(" as ", ": ")} = __requireFrom(import.meta.url)(${id});`,
    );
    return plain === code ? code : `${plain}\nimport { createRequire as __requireFrom } from "node:module";\n`;
  },
};

/** A connection on loopback uses none of these, and they take longer to load than the rest of ws. */
const lighterSockets = {
  name: "lighter-sockets",
  transform: {
    filter: { id: /node_modules\/ws\/lib\// },
    handler: (code) =>
      code.replace(/= (require\('(?:https|tls|zlib)'\));/g, "= new Proxy({}, { get: (_, name) => $1[name] });"),
  },
};

/** The folders of the packages whose code is in dist/. Their licences ask that their notices go with it. */
const copied = new Set();
const notePackages = {
  name: "note-packages",
  renderChunk(_code, { moduleIds }) {
    for (const id of moduleIds)
      for (const folder of /^.*\/node_modules\/(?:@[^/]+\/)?[^/]+/.exec(id) ?? []) copied.add(folder);
  },
};

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  const texts = files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
  return [`## ${name} ${version} (${license})`, ...texts].join("\n\n");
}

const bundle = (input, output) =>
  build({
    input,
    cwd: root,
    platform: "node",
    transform: { target: "node26" },
    resolve: {
      // Its build for Node is some 70 files, and reads process.env at every token.
      alias: { yaml: `${root}node_modules/yaml/browser/index.js` },
      mainFields: ["module", "main"],
    },
    external: (id) => EXTERNAL.some((name) => id === name || id.startsWith(`${name}/`)),
    plugins: [plainBuiltins, lighterSockets, notePackages],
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
await bundle({ surveyor: "src/agents/surveyor/main.ts" });
await bundle({ "sandbox-thread": "src/runs/quickjs/thread.ts" });
await bundle({ "pattern-thread": "src/lib/patterns/thread.ts" });
// This part runs inside QuickJS, which has no modules.
await bundle({ "sandbox-guest": "src/runs/quickjs/guest/main.ts" }, { format: "iife", name: "guest" });
await bundle(
  { host: STARTS.host, client: STARTS.client, cli: "src/cli/main.ts", "background-host": "src/cli/background-host.ts" },
  { codeSplitting: { includeDependenciesRecursively: false, groups: [{ name: chunkOf }] } },
);
const notices = [...copied].sort().map(noticeOf);
writeFileSync(`${root}dist/LICENSES.md`, `${["# Bundled packages", ...notices].join("\n\n")}\n`);

await import("./build-panel.mjs");
