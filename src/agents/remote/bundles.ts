// Commits travel between machines as git bundles in NATS's object store.
import { createReadStream, createWriteStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Git } from "../../core/worktrees/git.ts";
import type { Link } from "./link.ts";

export function hasCommit(git: Git, commit: string): Promise<boolean> {
  return git.succeeds("cat-file", "-e", `${commit}^{commit}`);
}

/** The bundle of a commit's whole history, or of what one lease added. */
export const bundleName = (commit: string, lease = "whole") => `bundle-${commit}-${lease}`;

async function withFile(use: (file: string) => Promise<void>): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), "rookery-bundle-"));
  await use(join(directory, "bundle")).finally(() => rm(directory, { recursive: true, force: true }));
}

/** Sends HEAD, without the history up to `since`. */
export function sendBundle(link: Link, name: string, git: Git, since?: string): Promise<void> {
  return withFile(async (file) => {
    await git.run("bundle", "create", "--quiet", file, since ? `${since}..HEAD` : "HEAD");
    await link.persist(() => link.objects.put({ name }, Readable.toWeb(createReadStream(file)) as ReadableStream));
  });
}

export function fetchBundle(link: Link, name: string, git: Git): Promise<void> {
  return withFile(async (file) => {
    const found = await link.persist(async () => {
      const object = await link.objects.get(name);
      if (!object) return false;
      const [failure] = await Promise.all([object.error, pipeline(object.data, createWriteStream(file))]);
      if (failure) throw failure;
      return true;
    });
    if (!found) throw new Error(`NATS no longer has ${name}.`);
    await git.run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", file, "HEAD");
  });
}
