// Moves a checkout's files by renaming them, so that none is ever half written and each move can be undone.
import { mkdirSync, readdirSync, renameSync, rmdirSync } from "node:fs";
import { dirname } from "node:path";
import { onDisk, type RawPath } from "../../lib/git.ts";
import { statOf } from "./snapshot.ts";

/** Survives a rename, and changes with any write. Empty if nothing is there. */
export function stampOf(root: string, path: RawPath): string {
  const stat = statOf(onDisk(root, path));
  return stat ? `${stat.ino} ${stat.size} ${stat.mtimeNs}` : "";
}

const namesIn = (root: string, path: RawPath) => readdirSync(onDisk(root, path), "latin1");

function filesAt(root: string, path: RawPath): RawPath[] {
  const stat = statOf(onDisk(root, path));
  if (!stat?.isDirectory()) return stat ? [path] : [];
  return namesIn(root, path).flatMap((name) => filesAt(root, `${path}/${name}`));
}

const foldersOf = (path: RawPath): RawPath[] =>
  path.includes("/") ? [...foldersOf(dirname(path)), dirname(path)] : [];

/** What a new file at `path` would destroy, other than the files whose stamps are in `leaving`. */
export function obstaclesTo(root: string, path: RawPath, leaving: ReadonlySet<string> = new Set()): RawPath[] {
  const notAFolder = foldersOf(path).find((folder) => statOf(onDisk(root, folder))?.isDirectory() === false);
  return filesAt(root, notAFolder ?? path).filter((file) => !leaving.has(stampOf(root, file)));
}

function removeEmpty(root: string, folder: RawPath): void {
  for (const name of namesIn(root, folder)) removeEmpty(root, `${folder}/${name}`);
  rmdirSync(onDisk(root, folder));
}

/** Moves a file to the same path below another root, unless something is in the way. Says whether it did. */
export function moveFile(from: string, to: string, path: RawPath): boolean {
  if (obstaclesTo(to, path).length) return false;
  if (statOf(onDisk(to, path))) removeEmpty(to, path);
  mkdirSync(onDisk(to, dirname(path)), { recursive: true });
  renameSync(onDisk(from, path), onDisk(to, path));
  return true;
}

/** Removes the folders that were left empty when this file went. */
export function pruneFolders(root: string, path: RawPath): void {
  try {
    for (const folder of foldersOf(path).reverse()) rmdirSync(onDisk(root, folder));
  } catch {
    // It has other files, or is gone already.
  }
}
