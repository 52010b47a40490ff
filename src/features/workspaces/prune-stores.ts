// Frees the copies of projects' committed files that no session's checkpoints need any more.
import { existsSync, readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { SessionRow } from "../../../protocol/views.ts";
import { diskUsage } from "../../../records/disk-usage.ts";
import type { Home } from "../../../records/home.ts";
import { rootOf, storeNameOf } from "./checkpoint-store.ts";
import { withRepoLock } from "./git.ts";

export async function pruneStores(home: Home, remaining: () => SessionRow[], dryRun: boolean): Promise<number> {
  const folder = home.file("checkpoints");
  const isUsed = (name: string) =>
    remaining().some(({ id, workdir }) => {
      // A project that is not there now may come back, and any store may be its own.
      if (!existsSync(workdir) || existsSync(join(home.session(id), "checkpoints", name))) return true;
      return storeNameOf(rootOf(workdir) ?? workdir) === name;
    });
  let bytes = 0;
  for (const name of existsSync(folder) ? readdirSync(folder) : []) {
    const path = join(folder, name);
    await withRepoLock(path, async () => {
      if (isUsed(name)) return;
      bytes += await diskUsage(path);
      if (dryRun) return;
      // The marker goes first, so that a store which is half deleted claims to hold nothing.
      await rm(join(path, "latest"), { force: true });
      await rm(path, { recursive: true, force: true });
    });
  }
  return bytes;
}
