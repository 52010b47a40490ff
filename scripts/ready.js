// Installs and builds whatever is missing or out of date, so that a fresh clone needs only Node.
// It is JavaScript so that an older Node gets as far as saying which one is needed.
import "../src/cli/require-node.js";
import { execSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const changedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
const tree = (folder) => [
  folder,
  ...readdirSync(join(root, folder), { recursive: true }).map((path) => join(folder, path)),
];

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  execSync("npm ci --include=dev --ignore-scripts --no-audit --no-fund", { cwd: root, stdio: ["ignore", 2, 2] });
}
const sources = ["package.json", ...["protocol", "records", "src", "scripts"].flatMap(tree)];
const isStale = sources.some((path) => changedAt(path) > changedAt("dist/cli.js"));
if (!process.argv.includes("--no-build")) await import(isStale ? "./build.ts" : "./build-panel.ts");
