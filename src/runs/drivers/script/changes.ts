import { messageOf } from "../../../../protocol/errors.ts";
import { withoutSecrets } from "../../../config/environment.ts";
import { type Inspection, readGit } from "../../../lib/ripgrep.ts";
import type { RunContext } from "../../driver.ts";

const USUAL_BASES = ["origin/HEAD", "main", "master", "origin/main", "origin/master"];

export interface Changes {
  base: string;
  /** The commit to compare with. */
  since: string;
  files: { path: string; status: "added" | "changed" | "deleted" | "untracked" }[];
}

async function mergeBase(wanted: string | undefined, where: Inspection): Promise<{ base: string; since: string }> {
  let cause = "They have no commit in common.";
  for (const base of wanted ? [wanted] : [...USUAL_BASES, "HEAD"]) {
    try {
      const since = (await readGit("merge-base", [base, "HEAD"], where)).trim();
      if (since) return { base, since };
    } catch (error) {
      cause = messageOf(error);
    }
  }
  throw new Error(`Can't compare with ${wanted ?? "the main branch"}: ${cause}`);
}

/** All that differs in the workdir from where it left `base`: committed, staged, unstaged and untracked. */
export async function changesSince({ session, signal }: RunContext, wanted: string | undefined): Promise<Changes> {
  const where = {
    cwd: session.state.workdir,
    env: withoutSecrets(session.env, session.setup.config, []),
    signal,
    processes: session.services.processes,
  };
  const { base, since } = await mergeBase(wanted, where);
  const diff = (form: string) => readGit("diff", [form, "--no-renames", "--relative", "-z", since, "--"], where);
  const [counted, lettered, untracked] = await Promise.all([
    diff("--numstat"),
    diff("--name-status"),
    readGit("ls-files", ["--others", "--exclude-standard", "-z"], where),
  ]);
  // Only --numstat compares content; --name-status also lists a file that was merely touched.
  const differing = new Set(counted.split("\0").map((line) => line.replace(/^\S+\t\S+\t/, "")));
  const files: Changes["files"] = [];
  for (const [, letter, path = ""] of lettered.matchAll(/([^\0]+)\0([^\0]+)\0/g)) {
    if (differing.has(path))
      files.push({ path, status: letter === "A" ? "added" : letter === "D" ? "deleted" : "changed" });
  }
  for (const path of untracked.split("\0")) if (path) files.push({ path, status: "untracked" });
  return { base, since, files };
}
