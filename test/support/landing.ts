// An agent that runs its prompt as a shell script, and a git that can be stopped at a chosen command.
import { existsSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "../../src/agents/find-program.ts";
import { git, gitRepo, read, tempDir, writeFiles } from "./files.ts";
import { embedded } from "./hosts.ts";

const GIT_IDENTITY = 'git() { command git -c user.name=Agent -c user.email=agent@example.com "$@"; }';
const args = ["-ec", `${GIT_IDENTITY}; eval "$0"; echo ok`, "{prompt}"];
const shell = { name: "sh", kind: "cli", command: "sh", args, resumeArgs: args };
/** It has no memory, so a follow-up says its task again. It runs that one line, with the whole prompt as $0. */
const line = 'echo "$0" | grep -v -e "^Your task was:" -e "^$" | { read -r line; echo "$line"; }';
const once = { name: "once", kind: "cli", command: "sh", args: ["-ec", `eval "$(${line})"; echo ok`, "{prompt}"] };

export async function isolating(workdir = gitRepo(), { host = embedded, agents = [], config = {}, ...options } = {}) {
  const s = await host(
    { agents: [shell, once, ...agents], ...config },
    { workdir, session: { permissions: "full" }, ...options },
  );
  return {
    ...s,
    work: (script, more = {}) => s.spawn("sh", script, { isolation: "worktree", wait: true, ...more }),
    workOnce: (script) => s.spawn("once", script, { isolation: "worktree", wait: true }),
    diff: ({ task_id }) => s.call("worktree.diff", { task_id }),
    merge: async ({ task_id }, more = {}) =>
      (await s.call("worktree.merge", { task_ids: [task_id], ...more })).results[0],
  };
}

/** Ten numbered lines, with some of them replaced. */
export const lines = (replaced = {}) => Array.from({ length: 10 }, (_, i) => `${replaced[i] ?? i}\n`).join("");

export function commit(directory, files) {
  writeFiles(directory, files);
  git(directory, "add", "--force", "--", ...Object.keys(files));
  git(directory, "commit", "-qm", "More");
}

/** Every file and link below a directory, but for git's own. */
export function filesIn(directory, prefix = "") {
  const entries = existsSync(directory) ? readdirSync(directory, { withFileTypes: true }) : [];
  return Object.assign(
    {},
    ...entries.map((entry) => {
      const path = join(directory, entry.name);
      if (entry.name === ".git") return {};
      if (entry.isDirectory()) return filesIn(path, `${prefix}${entry.name}/`);
      return { [prefix + entry.name]: entry.isFile() ? readFileSync(path, "utf8") : `-> ${readlinkSync(path)}` };
    }),
  );
}

export const stateOf = (directory) => ({
  head: git(directory, "rev-parse", "HEAD").trim(),
  index: git(directory, "ls-files", "--stage"),
  files: filesIn(directory),
});

/** Once set, runs a shell command in place of the git command whose arguments match, after `skip` such commands. */
export function trippableGit() {
  const bin = tempDir();
  const script = `#!/bin/sh
if [ -n "$ROOKERY_OWNER" ] && [ -e "${bin}/trip" ]; then
  { read -r skip; read -r pattern; read -r action; } <"${bin}/trip"
  case "$*" in $pattern)
    if [ "$skip" -gt 0 ]; then printf '%s\\n' $((skip - 1)) "$pattern" "$action" >"${bin}/next$$"; mv "${bin}/next$$" "${bin}/trip"
    else echo $$ >>"${bin}/tripped"; eval "$action"; fi
  esac
fi 2>/dev/null
exec "${findProgram("git", process.env, "/")}" "$@"
`;
  writeFileSync(join(bin, "git"), script, { mode: 0o755 });
  return {
    env: { PATH: `${bin}:${process.env.PATH}` },
    set: (pattern, action, skip = 0) => writeFileSync(join(bin, "trip"), `${skip}\n${pattern}\n${action}\n`),
    clear: () => writeFileSync(join(bin, "trip"), "0\nnothing\n:\n"),
    pids: () => (existsSync(join(bin, "tripped")) ? read(bin, "tripped").split("\n").filter(Boolean) : []),
  };
}
