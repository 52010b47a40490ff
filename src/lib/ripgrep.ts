// Read-only looks at a working directory, through programs that run nothing of the repository's own.
import { execFile } from "node:child_process";
import { Git, type GitOptions } from "./git.ts";

const MAX_BYTES = 8 * 1024 * 1024;
const CUT = `\n[cut at ${MAX_BYTES} bytes]`;

export interface Inspection extends Pick<GitOptions, "processes" | "env" | "signal"> {
  cwd: string;
}

/** Both programs exit with a small number and no complaint when there is just nothing to find. */
const foundNothing = (code: unknown, stderr: string) => !stderr && (code === 1 || code === 2);

/** Runs git with every setting off by which a repository could make it run a program. */
export async function readGit(
  subcommand: "status" | "diff" | "log" | "show" | "merge-base" | "ls-files",
  args: string[],
  where: Inspection,
): Promise<string> {
  const git = new Git(where.cwd, { ...where, env: { ...where.env, GIT_ALLOW_PROTOCOL: "" } });
  // Outside a repository, `git diff` compares any two files that it is given.
  await git.run("rev-parse", "--show-toplevel");
  const filters = (await git.find("config", "--name-only", "--get-regexp", "^filter\\."))?.split("\n") ?? [];
  const settings = {
    "color.ui": "false",
    "diff.autoRefreshIndex": "false",
    "log.showSignature": "false",
    "format.pretty": "medium",
    "protocol.allow": "never",
    ...Object.fromEntries(filters.map((name) => [name, name.endsWith(".required") ? "false" : ""])),
  };
  const plumbing = subcommand === "merge-base" || subcommand === "ls-files";
  const drivers = plumbing || subcommand === "status" ? [] : ["--no-ext-diff", "--no-textconv", "--submodule=short"];
  const always = [
    "--no-pager",
    "--no-optional-locks",
    "--literal-pathspecs",
    subcommand,
    ...(plumbing ? [] : ["--ignore-submodules=dirty"]),
  ];
  const all = [...always, ...drivers, ...args];
  const { code, stdout, stderr, cut } = await git.with({ settings }).exec(all, { maxBytes: MAX_BYTES });
  if (cut || code === 0 || foundNothing(code, stderr)) return stdout.toString() + (cut ? CUT : "");
  throw new Error(stderr || `git ${subcommand} failed.`);
}

/** Runs ripgrep over all files that git doesn't ignore. Links are not followed. */
export async function ripgrep(args: string[], { cwd, env, signal }: Omit<Inspection, "processes">): Promise<string> {
  const { rgPath } = await import("@vscode/ripgrep");
  const end = args.indexOf("--");
  // Of two globs that match, the later wins, so this one comes last.
  const all = ["--no-config", "--hidden", "--no-messages", ...args.slice(0, end), "--glob=!.git", ...args.slice(end)];
  return new Promise((resolve, reject) => {
    execFile(rgPath, all, { cwd, env, signal, maxBuffer: MAX_BYTES }, (error, stdout, stderr) => {
      if (error?.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") resolve(stdout + CUT);
      else if (!error || foundNothing(error.code, stderr)) resolve(stdout);
      else reject(new Error(stderr.trim() || error.message));
    }).stdin?.end();
  });
}
