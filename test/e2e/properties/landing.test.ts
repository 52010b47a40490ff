// Random repositories, settings, actions and kills. Each line that anyone writes is unique, so it can be looked for.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { git, gitRepo } from "../../support/files.ts";
import { FUZZ_TIMEOUT, fuzz } from "../../support/fuzz.ts";
import { served } from "../../support/hosts.ts";
import { filesIn, isolating, stateOf, trippableGit } from "../../support/landing.ts";

const PATHS = ["a", "b c", "é.txt", "d", "d/e", "d/f/g", "out/x", "y.log", "-h", "k*"];
const SETTINGS = [
  ["core.autocrlf", "true"],
  ["core.safecrlf", "true"],
  ["core.fileMode", "false"],
  ["core.ignoreStat", "true"],
  ["core.splitIndex", "true"],
  ["core.untrackedCache", "true"],
  ["status.showUntrackedFiles", "no"],
  ["merge.ff", "only"],
  ["merge.autoStash", "true"],
  ["merge.renames", "false"],
  ["branch.main.mergeOptions", "-s ours"],
  ["diff.noprefix", "true"],
  ["diff.renames", "copies"],
  ["color.ui", "always"],
];

const write = (path, line) => `mkdir -p "./${path}" && rm -r "./${path}" && echo ${line} >"./${path}"`;
/** `long` has room for edits that don't conflict. The line's own number picks its place. */
const insert = (_path, line) =>
  `n=0; while read -r l; do echo "$l"; [ $((n += 1)) != ${1 + ((Number(line.slice(4, -1)) * 7) % 30)} ] || echo ${line}; done <long >.long && /bin/mv .long long`;
const LONG = Array.from({ length: 30 }, (_, i) => `${i}\n`).join("");
const COMMIT = "git add -A; git commit -qm More";
const EITHER = [
  write,
  write,
  insert,
  insert,
  (path, line) => `${insert(path, line)}; git add long`,
  (path, line) => `echo ${line} >>"./${path}"`,
  (_path, line) => `echo ${line} >${line}`,
  (path) => `rm -r "./${path}"`,
  (path, line) => `mv "./${path}" moved-${line}`,
  (path, line) => `${write(path, line)}; git add -f -- "./${path}"`,
  (path, line) => `${write(path, line)}; ${COMMIT}`,
  (path, line) => `git update-index --assume-unchanged -- "./${path}" && echo ${line} >>"./${path}"`,
  () => COMMIT,
];
const AGENT = [
  ...EITHER,
  (path) => `/bin/ln -s nowhere "./${path}"`,
  () => `${COMMIT}; git merge --ff --no-edit main`,
  () => `${COMMIT}; git rebase main`,
  () => "git switch --detach",
  (_path, line) => `git switch -c ${line}`,
  () => "git reset --soft HEAD^",
];
const USER = [...EITHER, () => "git switch main", () => "git switch --detach", () => "git gc -q --prune=now"];

const WAYS = ["plain", "checked", "branch", "run", "resolve", "discard", "failing", "plain"];

const actions = (kinds, minLength, maxLength) =>
  fc.array(fc.tuple(fc.constantFrom(...kinds), fc.constantFrom(...PATHS)), { minLength, maxLength });
const scenario = fc.record({
  settings: fc.subarray(SETTINGS, { maxLength: 4 }),
  history: actions([write], 2, 6),
  onWip: fc.boolean(),
  uncommitted: actions([write, insert, insert], 0, 2),
  way: fc.constantFrom(...WAYS),
  meanwhile: actions(EITHER, 0, 2),
  agent: actions(AGENT, 2, 6),
  user: actions(USER, 0, 3),
  afterReview: fc.option(actions(EITHER, 1, 1), { freq: 2, nil: [] }).map((list) => (list[0]?.[1] < "c" ? list : [])),
});
/** A git command of the merge to die at, and whether that command still runs. */
const kill = fc.record({
  at: fc.constantFrom("* checkout-index *", "* --index-info", "* update-ref *", "* worktree remove *", "*"),
  skip: fc.nat(30),
  goesOn: fc.boolean(),
});

const linesIn = (text) => new Set(text.match(/line\d+x/g));
const linesOnDisk = (...folders) => linesIn(folders.flatMap((folder) => Object.values(filesIn(folder))).join());
const plainGit = (cwd, ...args) => git(cwd, "-c", "color.ui=false", ...args);
const linesAt = (cwd, commit) =>
  linesIn(
    spawnSync("git", ["grep", "--no-color", "-h", ...(commit === "--cached" ? [commit, "line"] : ["line", commit])], {
      cwd,
      encoding: "utf8",
    }).stdout,
  );
const linesMarked = (diff, sign) => linesIn((diff.match(new RegExp(`^[${sign}]line.*`, "gm")) ?? []).join());

function scripting() {
  let count = 0;
  const script = (list) =>
    list.map(([kind, path]) => `(${kind(path, `line${count++}x`)}) >/dev/null 2>&1 || :`).join("\n");
  const identity = 'git() { command git -c user.name=User -c user.email=user@example.com "$@"; }';
  return { script, act: (cwd, list) => spawnSync("sh", ["-c", `${identity}\n${script(list)}`], { cwd }) };
}

/** The work as the first node of a graph, with a node that builds on it and one beside it. */
async function asRun(s, work, more) {
  const [next, aside] = more.split("\n");
  const node = (id, prompt_template, ...depends_on) => ({
    id,
    subagent: "sh",
    prompt_template,
    depends_on,
    isolation: "worktree",
  });
  const { run_id } = await s.dag([node("first", work), node("next", next, "first"), node("aside", aside)]);
  return { ...(await s.wait({ task_id: "first" })), task_id: run_id };
}

const OPTIONS = {
  checked: { check: "rm -f own long" },
  failing: { check: "exit 1" },
  branch: { branch: "landed" },
  resolve: { check: "exit 1", resolve: true },
};

async function land(s, task, way) {
  if (way === "discard") return (await s.call("worktree.discard", { task_ids: [task.task_id] })).results[0];
  const outcome = await s.merge(task, OPTIONS[way]);
  if (outcome.resolving) await s.wait({ task_id: outcome.resolving });
  return outcome;
}

/** Says whether the change landed. */
async function check({ settings, history, onWip, uncommitted, way, meanwhile, agent, user, afterReview }, death) {
  const { script, act } = scripting();
  const repository = gitRepo({ ".gitignore": "out/\n*.log\n", long: LONG });
  act(repository, [...history, [() => COMMIT]]);
  if (onWip) act(repository, [[() => "git switch -c wip"], [(_path, line) => `echo ${line} >wip; ${COMMIT}`]]);
  for (const setting of settings) git(repository, "config", ...setting);
  act(repository, uncommitted);
  const trip = trippableGit();
  const s = await isolating(repository, death ? { host: served, env: trip.env } : {});
  const work = `(cd ${repository}\n${script(meanwhile)}\n)\n${script(agent)}\necho line999x >own`;
  const task = await (way === "run" ? asRun(s, work, script([[insert], [insert]])) : s.work(work));
  expect(task.status).toBe("completed");
  const worktrees = join(s.home, "worktrees");
  act(repository, user);
  const { diff } = await s.diff(task);
  act(task.worktree.path, afterReview);
  const written = linesOnDisk(repository, worktrees);
  const before = stateOf(repository);
  const own = { files: linesOnDisk(repository), index: linesAt(repository, "--cached") };

  if (death) {
    const skip = death.at === "*" ? death.skip : Number(death.at.endsWith("info"));
    trip.set(death.at, `kill -9 ${s.pid()}; ${death.goesOn ? ":" : "exit 1"}`, skip);
  }
  const outcome = await land(s, task, way).catch((error) => void expect(error.kind).toBe("disconnected"));
  if (death) await s.crash(trip.clear);
  await expect.poll(() => existsSync(join(repository, ".rookery-landing"))).toBe(false);
  await s.diff(task);

  const after = stateOf(repository);
  const tip =
    way === "branch"
      ? plainGit(repository, "for-each-ref", "--format=%(objectname)", "refs/heads/landed").trim() || before.head
      : after.head;
  const landed = tip !== before.head;
  if (!landed || way === "branch") expect(after).toEqual(before);
  if (landed) {
    expect([outcome?.status ?? "merged", way]).toEqual([
      "merged",
      expect.not.stringMatching(/failing|resolve|discard/),
    ]);
    expect(plainGit(repository, "log", "-1", "--format=%P", tip).trim()).toBe(before.head);
    const [old, now] = [linesAt(repository, before.head), linesAt(repository, tip)];
    const [added, removed] = [linesMarked(diff, "+"), linesMarked(diff, "-")];
    expect(now.difference(old)).toEqual(added.difference(removed).difference(old));
    expect(old.difference(now)).toEqual(removed.difference(added).intersection(old));
    if (way !== "branch") {
      const paths = plainGit(repository, "diff-tree", "-r", "-z", "--name-only", before.head, tip).split("\0");
      const others = ({ files }) => Object.entries(files).filter(([path]) => !paths.includes(path));
      expect(others(after)).toEqual(others(before));
      // The files and the index gain and lose what the commit does, and so keep the user's own lines.
      const moved = (lines) => lines.union(now.difference(old)).difference(old.difference(now));
      expect(linesOnDisk(repository)).toEqual(moved(own.files));
      expect(linesAt(repository, "--cached")).toEqual(moved(own.index));
    }
  } else expect(outcome?.status).not.toBe("merged");

  await s.call("session.delete").catch((error) => expect(error.message).toContain("is kept"));
  const shelf = existsSync(join(repository, ".git/ROOKERY_REMOVED"));
  const shelved = shelf ? plainGit(repository, "log", "-g", "--format=%H", "ROOKERY_REMOVED").trim().split("\n") : [];
  const inHistory = linesIn(plainGit(repository, "log", "-p", "-m", "--format=", "HEAD", "--branches", ...shelved));
  expect(written.difference(linesOnDisk(repository, worktrees)).difference(inHistory)).toEqual(new Set());
  await (death ? s.call("system.shutdown").catch(() => {}) : s.host().close());
  return landed;
}

test("nothing that was written is lost, and what lands is what was shown", FUZZ_TIMEOUT, async () => {
  let [cases, landings] = [0, 0];
  await fuzz(12, fc.noBias(scenario), async (each) => {
    // In turn, so that a short run tries each way.
    landings += Number(await check({ ...each, way: WAYS[cases++ % WAYS.length] }));
  });
  expect(landings).toBeGreaterThan(0);
});

test("the same holds when the host is killed during the merge", FUZZ_TIMEOUT, () =>
  fuzz(4, fc.noBias(fc.tuple(scenario, kill)), async ([each, death]) => void (await check(each, death))),
);
