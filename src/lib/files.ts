import { existsSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve, sep } from "node:path";
import { RookeryError } from "../../protocol/errors.ts";

const MAX_LINKS = 40;
const MAX_FILE_BYTES = 16 * 1024 * 1024;

/** A file that a person wrote, without its byte order mark. Undefined if there is none. */
export function readUserFile(path: string): string | undefined {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat?.isFile()) return undefined;
  if (stat.size > MAX_FILE_BYTES) throw new RookeryError("limit_exceeded", `${path} is larger than 16 MiB.`);
  const text = new TextDecoder().decode(readFileSync(path));
  if (text.includes("\0"))
    throw new RookeryError("config_validation_error", `${path} is not UTF-8 text. Save it as UTF-8.`);
  return text;
}

export function filesUnder(directory: string): string[] {
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) return [];
  return readdirSync(directory, { withFileTypes: true })
    .flatMap((entry) => (entry.isDirectory() ? filesUnder(join(directory, entry.name)) : [join(directory, entry.name)]))
    .sort();
}

/** Where a path really leads, even if it, or the target of a link in it, doesn't exist yet. */
export function realPath(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (dirname(path) === path || links > MAX_LINKS) throw error;
  }
  const name = join(realPath(dirname(path), links), basename(path));
  let target: string;
  try {
    target = readlinkSync(name);
  } catch {
    return name;
  }
  return realPath(resolve(dirname(name), target), links + 1);
}

/** The top of the checkout that a directory is in. To git, a `.git` folder with no HEAD is no repository. */
export function checkoutRoot(directory: string): string | undefined {
  const dotGit = join(directory, ".git");
  if (existsSync(dotGit) && (existsSync(join(dotGit, "HEAD")) || statSync(dotGit, { throwIfNoEntry: false })?.isFile()))
    return directory;
  return directory === dirname(directory) ? undefined : checkoutRoot(dirname(directory));
}

export function isInside(directory: string, path: string): boolean {
  return path === directory || path.startsWith(directory.endsWith(sep) ? directory : directory + sep);
}
