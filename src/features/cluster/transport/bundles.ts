// Commits travel between machines as git bundles in NATS's object store.
import { hash } from "node:crypto";
import { createReadStream, createWriteStream, existsSync, readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Git } from "../../../lib/git.ts";
import type { Link } from "./link.ts";
import type { Shipment } from "./wire.ts";

export function hasCommit(git: Git, commit: string): Promise<boolean> {
  return git.succeeds("cat-file", "-e", `${commit}^{commit}`);
}

/** `part` tells apart the bundles that lead to one commit. */
export const bundleName = (commit: string, part: string) => `bundle-${commit}-${part}`;

async function withFile(use: (file: string) => Promise<void>): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), "rookery-bundle-"));
  await use(join(directory, "bundle")).finally(() => rm(directory, { recursive: true, force: true }));
}

/** Sends HEAD, without the history up to `since`. */
export function sendBundle(link: Link, name: string, git: Git, since: string[]): Promise<void> {
  return withFile(async (file) => {
    await git.run("bundle", "create", "--quiet", file, "HEAD", "--not", ...since);
    await link.persist(() => link.objects.put({ name }, Readable.toWeb(createReadStream(file)) as ReadableStream));
  });
}

const uploads = new WeakMap<Link, Map<string, Promise<void>>>();

/** Puts HEAD where a worker can get it, once for all who lack the same history. */
export async function ship(link: Link, git: Git, has: string[]): Promise<Shipment> {
  const [head, cuts] = (await git.run("rev-parse", "HEAD", "--path-format=absolute", "--git-path", "shallow")).split(
    "\n",
  ) as [string, string];
  const known = await Promise.all(has.map((commit) => hasCommit(git, commit)));
  const since = has.filter((_, i) => known[i]).sort();
  const shallow = existsSync(cuts) ? readFileSync(cuts, "utf8").split("\n").filter(Boolean) : [];
  const bundle = bundleName(head, hash("sha256", JSON.stringify([since, shallow])).slice(0, 16));
  const upload = async () => {
    const stored = await link.persist(() => link.objects.info(bundle));
    if (!stored || stored.deleted) await sendBundle(link, bundle, git, since);
  };
  const underWay = uploads.get(link) ?? new Map<string, Promise<void>>();
  const uploading = underWay.get(bundle) ?? upload().finally(() => underWay.delete(bundle));
  uploads.set(link, underWay.set(bundle, uploading));
  await uploading;
  return { bundle, shallow };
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
    await git.run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", file, "HEAD");
  });
}
