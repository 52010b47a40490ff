// Builds webui/ into dist/panel, unless nothing that the last build read has changed since.
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { Rolldown } from "vite";

const root = fileURLToPath(new URL("..", import.meta.url));
const stamp = join(root, "dist", ".panel-inputs");
const changedAt = (path: string) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
const own = readdirSync(join(root, "webui"), { recursive: true, encoding: "utf8" }).map((path) => join("webui", path));

function isFresh() {
  if (!existsSync(stamp) || !existsSync(join(root, "dist/panel/index.html"))) return false;
  const { startedAt, inputs } = JSON.parse(readFileSync(stamp, "utf8"));
  return ["scripts/build-panel.ts", "webui", ...own, ...inputs].every((path) => changedAt(path) < startedAt);
}

if (!isFresh()) {
  const startedAt = Date.now();
  // Vite would otherwise follow a test runner's value, and ship React's slow build.
  process.env.NODE_ENV = "production";
  const { build } = await import("vite");
  const { output } = (await build({
    root: join(root, "webui"),
    configFile: false,
    logLevel: "warn",
    build: {
      outDir: "../dist/panel",
      emptyOutDir: true,
      // The content security policy allows no data: addresses.
      assetsInlineLimit: 0,
      // The first browsers with CSS's light-dark().
      target: ["chrome123", "firefox120", "safari17.5"],
      license: { fileName: "LICENSES.md" },
      reportCompressedSize: false,
      rolldownOptions: {
        checks: { pluginTimings: false },
        onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
      },
    },
  })) as Rolldown.RolldownOutput;
  const modules = output
    .flatMap((chunk) => (chunk.type === "chunk" ? chunk.moduleIds : []))
    .filter((id) => id.startsWith(root));
  const inputs = modules.filter(existsSync).map((id) => relative(root, id));
  writeFileSync(stamp, JSON.stringify({ startedAt, inputs }));
}
