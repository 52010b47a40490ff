// Makes and removes checkouts, a host's and a worker's alike, so that none is ever seen in part.
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { syncDirectory } from "../../../records/home.ts";
import { type Git, readable, SUBMODULE_MODE } from "../../lib/git.ts";
import { withRepoLock } from "./git.ts";

/** While this file exists, no agent has seen the checkout. */
const markerOf = (path: string) => `${path}.incomplete`;

/** Where copies of ignored files wait until they are whole. */
export const stagingOf = (path: string) => `${path}.copies`;

export const isCheckedOut = (path: string) => existsSync(path) && !existsSync(markerOf(path));

/** Runs `work` on a checkout that no agent has seen. If that fails or is cut off, the checkout will be made again. */
export async function whileIncomplete<T>(path: string, work: () => Promise<T>): Promise<T> {
  writeFileSync(markerOf(path), "");
  const result = await work();
  rmSync(markerOf(path));
  syncDirectory(dirname(path));
  return result;
}

export async function submodulesOf(git: Git): Promise<{ name: string; commit: string }[]> {
  return (await git.records("ls-files", "-z", "--stage"))
    .filter((entry) => entry.startsWith(SUBMODULE_MODE))
    .map((entry) => ({ name: readable(entry.slice(entry.indexOf("\t") + 1)), commit: entry.split(" ")[1] ?? "" }));
}

/** Clones the submodules that `source` has checked out, which needs no network. */
async function copySubmodules(git: Git, source: string): Promise<void> {
  if (!existsSync(join(git.cwd, ".gitmodules"))) return;
  for (const { name, commit } of await submodulesOf(git)) {
    const [from, to] = [join(source, name), join(git.cwd, name)];
    if (!existsSync(join(from, ".git")) || !(await git.at(from).succeeds("cat-file", "-e", commit))) continue;
    const local = git.with({ settings: { "protocol.file.allow": "always" } });
    await local.run("clone", "--quiet", "--no-checkout", "--no-hardlinks", "--", from, to);
    await git.at(to).run("checkout", "--quiet", "--detach", commit);
    await copySubmodules(git.at(to), from);
  }
}

/** Deletes a checkout whatever it holds. Ask `unsavedIn` first, unless no agent has seen it. */
export async function deleteCheckout(repository: Git, path: string): Promise<void> {
  const doomed = `${path}.deleted`;
  await rm(doomed, { recursive: true, force: true });
  if (existsSync(path)) renameSync(path, doomed);
  // It fails if git has already forgotten the path.
  await withRepoLock(repository.cwd, () => repository.succeeds("worktree", "remove", "--force", "--force", path));
  await rm(doomed, { recursive: true, force: true });
  await rm(stagingOf(path), { recursive: true, force: true });
  rmSync(markerOf(path), { force: true });
}

/** Checks out a branch or a commit at `path`, in place of what an attempt that was cut off left there. */
export async function createCheckout(repository: Git, path: string, target: string): Promise<void> {
  if (existsSync(path)) await deleteCheckout(repository, path);
  mkdirSync(dirname(path), { recursive: true });
  await whileIncomplete(path, async () => {
    const add = ["worktree", "add", "--quiet", "--force", "--force", "--no-checkout", path, target];
    await withRepoLock(repository.cwd, () => repository.run(...add));
    await repository
      .at(path)
      .with({ settings: { "checkout.workers": "0" } })
      .run("reset", "--quiet", "--hard");
    await copySubmodules(repository.at(path), repository.cwd);
  }).catch(async (error) => {
    await deleteCheckout(repository.with({ signal: undefined }), path);
    throw error;
  });
}
