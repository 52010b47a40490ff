// Fails if an import runs against the layers of docs/architecture.md. Its argument is a checkout, by default this one.
import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const HOST_PARTS = ["lib", "config", "core", "agents", "runs", "views", "tools", "server", "features"];

/** Lowest first. A file imports from its own layer and those before it. */
const LAYERS = ["protocol", "records", ...HOST_PARTS, "host", "worker", "cli", "adapters", "commands", "program"];

/** The files whose folder doesn't say their layer. */
const PLACED = {
  host: /^src\/host\.ts$/,
  worker: /^src\/features\/cluster\/worker\//,
  commands: /^src\/features\/[^/]+\/[^/]*commands\.ts$/,
  program: /^src\/cli\/(main|run|program)\.ts$/,
};

function layerOf(file: string): string {
  const placed = Object.entries(PLACED).find(([, pattern]) => pattern.test(file));
  return placed?.[0] ?? file.replace(/^src\//, "").split("/")[0] ?? "";
}

const featureOf = (file: string) => /^src\/features\/([^/]+)\//.exec(file)?.[1];

function problemOf(file: string, target: string): string | undefined {
  const [from, to] = [layerOf(file), layerOf(target)];
  for (const layer of [from, to]) if (!LAYERS.includes(layer)) return `${layer} is not one of the layers`;
  const [own, other] = [featureOf(file), featureOf(target)];
  if (LAYERS.indexOf(to) > LAYERS.indexOf(from)) return `${from} is below ${to}`;
  if (LAYERS.indexOf(from) >= LAYERS.indexOf("cli") && HOST_PARTS.slice(1).includes(to))
    return "a command reaches the host through its methods";
  if (!other || other === own || from === "host" || from === "program") return undefined;
  return own && other === "workspaces" ? undefined : `only the lists of features may name ${other}`;
}

const root = process.argv[2] ?? join(import.meta.dirname, "..");
for (const file of globSync("{protocol,records,src}/**/*.ts", { cwd: root })) {
  const imports = readFileSync(join(root, file), "utf8").matchAll(/\b(?:from|import)\s*\(?\s*"(\.[^"]+\.[jt]sx?)"/g);
  for (const [, path = ""] of imports) {
    const target = join(dirname(file), path);
    const problem = problemOf(file, target);
    if (!problem) continue;
    console.error(`${file} imports ${target}, but ${problem}.`);
    process.exitCode = 1;
  }
}
