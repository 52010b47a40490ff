import { lstatSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";

const BLOCK_BYTES = 512;

/** Counts blocks, as `du` does: records are small files, which take far more than their length. Follows no link. */
export async function diskUsage(path: string): Promise<number> {
  let bytes = 0;
  try {
    const stat = lstatSync(path);
    bytes = stat.blocks * BLOCK_BYTES;
    for (const name of stat.isDirectory() ? await readdir(path) : []) bytes += await diskUsage(join(path, name));
  } catch {
    // It was removed meanwhile, or is not ours to read.
  }
  return bytes;
}
