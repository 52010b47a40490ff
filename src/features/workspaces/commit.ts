// Makes a landing's commit as `git commit` would, and checks it, in a checkout of its own.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { cut } from "../../../protocol/format/text.ts";
import type { CheckResult } from "../../../protocol/methods/worktrees.ts";
import { redact, withoutSecrets } from "../../config/environment.ts";
import { agentOf } from "../../core/session/roster.ts";
import type { Session } from "../../core/session/session.ts";
import { blockedBy } from "../../core/turn/blocked.ts";
import { type SandboxedCommand, sandboxForCheck, startCommand, startShellLine } from "../../core/turn/command.ts";
import { SessionInstanceContext } from "../../core/turn/instance-context.ts";
import { type Git, readable, withoutLocation } from "../../lib/git.ts";
import type { OwnedProcess } from "../../lib/processes.ts";
import { awaitCommand } from "../../lib/run-command.ts";
import { type CheckCheckout, type Draft, inCheckout } from "./check-checkout.ts";
import { listed } from "./git.ts";
import type { Member } from "./members.ts";
import { gitIn } from "./worktrees.ts";

const TIMEOUT_SECONDS = 1800;
const MAX_OUTPUT = 20_000;
const HOOKS = ["pre-commit", "prepare-commit-msg", "commit-msg"];

/** `Git` overrides the setting with a last value, so the user's is the one before. */
async function userSetting(git: Git, type: "path" | "bool", name: string): Promise<string | undefined> {
  return (await git.run("config", "--get-all", `--type=${type}`, name)).split("\n").at(-2);
}

/** The hooks are those in the user's checkout, never the agent's copies. */
async function hooksOf(git: Git): Promise<string> {
  const set = await userSetting(git, "path", "core.hooksPath");
  return resolve(git.cwd, set ?? join(await git.run("rev-parse", "--git-common-dir"), "hooks"));
}

const envOf = ({ env, setup: { config } }: Session) => withoutLocation(withoutSecrets(env, config, config.passEnv));

async function resultOf(
  session: Session,
  command: string,
  owned: OwnedProcess & Partial<SandboxedCommand>,
  signal: AbortSignal,
): Promise<CheckResult> {
  const result = await awaitCommand(owned, TIMEOUT_SECONDS, signal).finally(owned.end);
  signal.throwIfAborted();
  const blocked = owned.blockedHosts && blockedBy(result, true, await owned.blockedHosts);
  const output = redact(result.text, session.setup.secrets) + (blocked ? `\n[${blocked.text}]` : "");
  return { command, ok: result.ok, output: output.length > MAX_OUTPUT ? `[…]\n${output.slice(-MAX_OUTPUT)}` : output };
}

function runHook(session: Session, { cwd: workdir, signal }: Git, hooks: string, name: string, ...args: string[]) {
  const scope = { workdir, mode: session.state.mode, processes: session.services.processes };
  const hook = ["-c", `core.hooksPath=${hooks}`, "hook", "run", "--ignore-missing", name, "--", ...args];
  return resultOf(session, `the ${name} hook`, startCommand(scope, "git", hook, envOf(session)), signal);
}

/** As in git, its failure changes nothing. */
export async function runPostCommit(session: Session, git: Git): Promise<void> {
  const hooks = await hooksOf(git);
  if (existsSync(join(hooks, "post-commit"))) await runHook(session, git, hooks, "post-commit");
}

/** Gives the message as the hooks leave it, or their failure. */
async function passHooks(
  session: Session,
  git: Git,
  hooks: string,
  { tree, message }: Draft,
): Promise<string | CheckResult> {
  const file = join(await git.directory(), "COMMIT_EDITMSG");
  writeFileSync(file, `${message}\n`);
  const args = [[], [file, "message"], [file]];
  for (const [i, name] of HOOKS.entries()) {
    const result = await runHook(session, git, hooks, name, ...(args[i] ?? []));
    if (!result.ok) return result;
  }
  const differing = (...more: string[]) =>
    git.records("diff", "--name-only", "-z", "--ignore-submodules", ...more, "--");
  const changed = [...new Set([...(await differing("--cached", tree)), ...(await differing())])].map(readable);
  if (!changed.length) return readFileSync(file, "utf8").trim();
  const diff = cut(redact(await git.run("diff-index", "--patch", tree, "--"), session.setup.secrets), MAX_OUTPUT);
  const output = `It changed ${listed(changed)}, so the commit would not be what was shown. Make that change in the worktree.\n\n${diff}`;
  return { command: "the pre-commit hook", ok: false, output };
}

async function commitAsUser(git: Git, { tree, parent }: Draft, message: string): Promise<string> {
  if ((await userSetting(git, "bool", "commit.gpgSign")) !== "true") return git.commit(tree, [parent], message);
  const input = Buffer.from(`${message}\n`);
  return (await git.bytes(["commit-tree", "-S", "-p", parent, tree], { input })).toString().trim();
}

/** It runs the agent's code, so it gets the agent's sandbox, unless the user has allowed that command. */
async function runCheck(
  session: Session,
  { task }: Member,
  { git, workdir, port }: CheckCheckout,
  command: string,
): Promise<CheckResult> {
  mkdirSync(workdir, { recursive: true });
  const context = new SessionInstanceContext(session, agentOf(session, task), task.instance, task.facts);
  const sandbox = await sandboxForCheck(context, workdir, command);
  const env = { ...envOf(session), PORT: String(port) };
  const line = { taskId: task.id, workdir, command, env, inside: sandbox && { sandbox, write: true } };
  return resultOf(session, command, await startShellLine(context, line), git.signal);
}

export const checkDraft = (session: Session, member: Member, draft: Draft, command: string, signal: AbortSignal) =>
  inCheckout(session, member.tree, draft, signal, (checkout) => runCheck(session, member, checkout, command));

/** Moves no ref. There is no commit if a hook or the check failed. */
export async function checkedCommit(
  session: Session,
  member: Member,
  draft: Draft,
  command: string | undefined,
  signal: AbortSignal,
): Promise<{ commit?: string; check?: CheckResult }> {
  const repository = gitIn(session, member.tree.repository);
  const hooks = await hooksOf(repository);
  const hasHooks = HOOKS.some((name) => existsSync(join(hooks, name)));
  if (!hasHooks && !command) return { commit: await commitAsUser(repository, draft, draft.message) };
  return inCheckout(session, member.tree, draft, signal, async (checkout) => {
    const { git } = checkout;
    // Hooks look at what is staged.
    await git.run("reset", "--quiet", "--soft", draft.parent);
    const message = hasHooks ? await passHooks(session, git, hooks, draft) : draft.message;
    if (typeof message !== "string") return { check: message };
    const commit = await commitAsUser(repository, draft, message);
    await git.run("update-ref", "--no-deref", "HEAD", commit);
    const check = command ? await runCheck(session, member, checkout, command) : undefined;
    return { commit: check?.ok === false ? undefined : commit, check };
  });
}
