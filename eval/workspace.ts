// A job's repository, and its verdict.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Edit, Job } from "./jobs.ts";

export const PACKAGES = join(import.meta.dirname, "packages");
export const MODULES = join(PACKAGES, "node_modules");

const JUDGE_TIMEOUT_MS = 60_000;

export function applyEdits(workdir: string, edits: readonly Edit[] = []): void {
  for (const { file, from, to } of edits) {
    const path = join(workdir, file);
    if (from === undefined) {
      writeFileSync(path, to);
      continue;
    }
    const [before, ...after] = readFileSync(path, "utf8").split(from);
    if (after.length !== 1) throw new Error(`${file} has "${from}" ${after.length} times.`);
    writeFileSync(path, before + to + after[0]);
  }
}

/** Makes `workdir` anew: the package with the job's bugs, as one commit with the tag `start`. */
export function checkOut({ repository, bugs }: Pick<Job, "repository" | "bugs">, workdir: string): void {
  rmSync(workdir, { recursive: true, force: true });
  const source = join(MODULES, repository);
  cpSync(source, workdir, { recursive: true, filter: (path) => path !== join(source, "node_modules") });
  symlinkSync(MODULES, join(workdir, "node_modules"));
  // The package's own scripts also lint and audit, which takes the network.
  const manifest = JSON.parse(readFileSync(join(workdir, "package.json"), "utf8"));
  const scripts = { test: "tape 'test/*.js'" };
  applyEdits(workdir, [
    { file: "package.json", to: `${JSON.stringify({ ...manifest, scripts }, null, "\t")}\n` },
    { file: ".gitignore", to: "node_modules\n" },
    ...(bugs ?? []),
  ]);
  const commit = "git -c user.name=eval -c user.email=eval@example.com commit -qm Start";
  execFileSync("sh", ["-c", `git init -qb main && git add -A && ${commit} && git tag start`], { cwd: workdir });
}

export function passes(job: Job, workdir: string, answer = ""): boolean {
  const ANSWER = `${workdir}.answer`;
  writeFileSync(ANSWER, answer);
  const env = { ...process.env, ANSWER };
  return (
    spawnSync("sh", ["-c", job.judge], { cwd: workdir, env, stdio: "ignore", timeout: JUDGE_TIMEOUT_MS }).status === 0
  );
}
