// Read-only looks at a working directory, through programs that run nothing of the repository's own.
import { execFile } from "node:child_process";

const MOST_BYTES = 8 * 1024 * 1024;

export interface Inspection {
  cwd: string;
  env: Record<string, string | undefined>;
  signal?: AbortSignal;
}

function capture(command: string, args: string[], where: Inspection): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(command, args, { ...where, maxBuffer: MOST_BYTES }, (error, stdout, stderr) => {
      if (error?.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") resolve(`${stdout}\n[cut at ${MOST_BYTES} bytes]`);
      // Both programs exit with a small number and no complaint when there is just nothing to find.
      else if (!error || (!stderr && (error.code === 1 || error.code === 2))) resolve(stdout);
      else reject(new Error(stderr.trim() || error.message));
    });
    child.stdin?.end();
  });
}

/** Runs git with every setting off by which a repository could make it run a program. */
export async function readGit(
  subcommand: "status" | "diff" | "log" | "show" | "merge-base" | "ls-files",
  args: string[],
  where: Inspection,
): Promise<string> {
  // Outside a repository, `git diff` compares any two files that it is given.
  await capture("git", ["rev-parse", "--show-toplevel"], where);
  const filters = await capture("git", ["config", "-z", "--name-only", "--get-regexp", "^filter\\."], where);
  const settings = [
    ["core.fsmonitor", "false"],
    ["core.hooksPath", "/dev/null"],
    ["core.quotePath", "false"],
    ["color.ui", "false"],
    ["diff.autoRefreshIndex", "false"],
    ["log.showSignature", "false"],
    ["format.pretty", "medium"],
    ["protocol.allow", "never"],
    ...filters.split("\0").flatMap((name) => (name ? [[name, name.endsWith(".required") ? "false" : ""]] : [])),
  ];
  const env: Inspection["env"] = { ...where.env, GIT_CONFIG_COUNT: String(settings.length), GIT_ALLOW_PROTOCOL: "" };
  settings.forEach(([name, value], i) => {
    env[`GIT_CONFIG_KEY_${i}`] = name;
    env[`GIT_CONFIG_VALUE_${i}`] = value;
  });
  const plumbing = subcommand === "merge-base" || subcommand === "ls-files";
  const drivers = plumbing || subcommand === "status" ? [] : ["--no-ext-diff", "--no-textconv", "--submodule=short"];
  const always = [
    "--no-pager",
    "--no-optional-locks",
    "--literal-pathspecs",
    subcommand,
    ...(plumbing ? [] : ["--ignore-submodules=dirty"]),
  ];
  return capture("git", [...always, ...drivers, ...args], { ...where, env });
}

/** Runs ripgrep over all files that git doesn't ignore. Links are not followed. */
export async function ripgrep(args: string[], where: Inspection): Promise<string> {
  const { rgPath } = await import("@vscode/ripgrep");
  const end = args.indexOf("--");
  // Of two globs that match, the later wins, so this one comes last.
  const all = ["--no-config", "--hidden", "--no-messages", ...args.slice(0, end), "--glob=!.git", ...args.slice(end)];
  return capture(rgPath, all, where);
}
