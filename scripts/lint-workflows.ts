// Runs Biome on the workflow scripts, with any options given. It can't parse their top-level `return`,
// so it gets copies that have `throw` in those places, on the same lines.
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Node, parse } from "acorn";
import { recursive } from "acorn-walk";

const root = join(import.meta.dirname, "..");
const copies = mkdtempSync(join(tmpdir(), "rookery-lint-"));

/** Each `return` and `throw` outside any function, last first. */
function exitsOf(text: string) {
  const exits: { start: number; word: string }[] = [];
  const add = ({ start, type }: Node) =>
    exits.unshift({ start, word: type === "ReturnStatement" ? "return" : "throw" });
  const tree = parse(text, { ecmaVersion: "latest", sourceType: "module", allowReturnOutsideFunction: true });
  recursive(tree, undefined, { Function() {}, ReturnStatement: add, ThrowStatement: add });
  return exits;
}

const withExits = (text: string, wordAt: (i: number) => string) =>
  exitsOf(text).reduce(
    (all, { start, word }, i) => all.slice(0, start) + wordAt(i) + all.slice(start + word.length),
    text,
  );

const scripts = ["workflows", "examples/scripts"].flatMap((folder) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith(".js"))
    .map((name) => {
      const path = join(root, folder, name);
      const text = readFileSync(path, "utf8");
      const copy = join(copies, `${folder.replace("/", "-")}-${name}`);
      writeFileSync(
        copy,
        withExits(text, () => "throw"),
      );
      return { path, text, copy };
    }),
);
cpSync(join(root, "biome.json"), join(copies, "biome.json"));

const biome = join(root, "node_modules", ".bin", "biome");
const options = ["--vcs-enabled=false", ...process.argv.slice(2)];
process.exitCode = spawnSync(biome, ["check", ...options, "."], { cwd: copies, stdio: "inherit" }).status ?? 1;

for (const { path, text, copy } of scripts) {
  const exits = exitsOf(text);
  const after = withExits(readFileSync(copy, "utf8"), (i) => exits[i]?.word ?? "throw");
  if (after !== text) writeFileSync(path, after);
}
rmSync(copies, { recursive: true });
