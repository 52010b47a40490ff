// Whatever the agent and the user do, each checkpoint gives back the files as they were, and no push sends one.
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Home } from "../../../records/home.ts";
import { openFiles } from "../../../src/features/workspaces/checkpoint-store.ts";
import { Processes } from "../../../src/lib/processes.ts";
import { git, gitRepo, lines, tempDir } from "../../support/files.ts";
import { FUZZ_TIMEOUT, fuzz } from "../../support/fuzz.ts";
import { filesIn, isolating } from "../../support/landing.ts";

const write = (path, line) => `mkdir -p "./${path}" && rm -r "./${path}" && echo ${line} >"./${path}"`;
const EDITS = [
  write,
  write,
  (path) => `rm -r "./${path}"`,
  (path, line) => `mv "./${path}" moved-${line}`,
  (path, line) => `/bin/ln -s ${line} "./${path}"`,
];
const USER = [
  ...EDITS,
  (path, line) => `${write(path, line)}; git add -A`,
  (path, line) => `${write(path, line)}; git add -A; git commit -qm More`,
  (path, line) => `git update-index --assume-unchanged -- "./${path}" && echo ${line} >>"./${path}"`,
  () => "git stash -u",
  () => "git gc -q --prune=now",
];
const actions = (kinds) =>
  fc.array(fc.tuple(fc.constantFrom(...kinds), fc.constantFrom("a", "b c", "é", "d", "d/e", "-h", "k*")), {
    minLength: 1,
    maxLength: 3,
  });
const turn = fc.record({ user: actions(USER), agent: actions(EDITS), isolated: fc.boolean() });

async function check(turns) {
  let count = 0;
  const script = (list) => list.map(([kind, path]) => `(${kind(path, `line${count++}`)}) 2>/dev/null || :`).join("\n");
  const repository = gitRepo({ a: "first\n", "d/e": "first\n" });
  const s = await isolating(repository);
  const asUser = (text) =>
    spawnSync("sh", ["-c", `git() { command git -c user.name=U -c user.email=u@example.com "$@"; }\n${text}`], {
      cwd: repository,
    });
  const gitState = () =>
    ["ls-files --stage -v", "stash list", "rev-parse HEAD"].map((args) => git(repository, ...args.split(" ")));
  const expected = [];
  for (const { user, agent, isolated } of turns) {
    asUser(script(user));
    const [files, state] = [filesIn(repository), gitState()];
    const isolation = isolated ? "worktree" : undefined;
    const { worktree } = await s.work(`${script(agent)}\necho own${count} >own`, { isolation });
    expected.push(files, filesIn(worktree?.path ?? repository));
    expect(gitState()).toEqual(state);
    if (!isolated) continue;
    expect(filesIn(repository)).toEqual(files);
    await s.call("worktree.discard", { task_ids: [worktree.branch.split("/")[1]] });
  }
  const checkpoints = lines(s.home, "sessions", s.id, "journal.jsonl")
    .map((line) => JSON.parse(line))
    .filter(({ type }) => type === "checkpoint");
  const mirror = tempDir();
  git(mirror, "init", "-q", "--bare");
  git(repository, "push", "-q", "--mirror", mirror);
  expect(() => git(mirror, "cat-file", "-e", checkpoints.at(-1).files.tree)).toThrow();

  asUser(`git checkout --orphan anew; git rm -rf .; git commit --allow-empty -m Anew; git branch -D main; git stash clear
    git reflog expire --expire=now --all; git gc --prune=now`);
  expect(() => git(repository, "cat-file", "-e", checkpoints[0].files.tree)).toThrow();
  await s.host().close();
  const services = { home: new Home(s.home), processes: new Processes(s.home, console) };
  const session = { id: s.id, services, env: process.env, setup: { config: {} }, service: () => new AbortController() };
  const restored = [];
  for (const { files } of checkpoints) {
    await openFiles(session, files);
    const copy = tempDir();
    const env = { ...process.env, GIT_INDEX_FILE: join(tempDir(), "index") };
    execFileSync("git", [`--work-tree=${copy}`, "read-tree", "--reset", "-u", files.tree], { cwd: repository, env });
    restored.push(filesIn(copy));
  }
  expect(restored).toEqual(expected);
}

test("a checkpoint outlives the history around it, and changes nothing of the user's", FUZZ_TIMEOUT, () =>
  fuzz(2, fc.noBias(fc.array(turn, { minLength: 2, maxLength: 3 })), check),
);
