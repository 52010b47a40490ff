import { hash } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Home } from "../../records/home.ts";
import { Registry } from "../../records/registry.ts";
import { filesUnder, isInside, readUserFile } from "../lib/files.ts";
import { definitionsIn, openCodeConfigs, projectFolders } from "./locations.ts";

/** Where a project can keep things that change what the host does. */
const PROJECT_PATHS = [".rookery", ".carina/workflows", ".claude/workflows", ".mcp.json"];

export const needsTrust = (workdir: string, path: string) =>
  [...PROJECT_PATHS, ".carina/agents"].some((folder) => isInside(join(workdir, folder), path));

export const sha256 = (content: string) => hash("sha256", content);

/** A program that is no text is trusted by its bytes. */
function contentOf(path: string): { content: string; sha256: string } {
  try {
    const content = readUserFile(path) ?? "";
    return { content, sha256: sha256(content) };
  } catch {
    const bytes = readFileSync(path);
    return { content: `[${bytes.length} bytes, not shown]`, sha256: hash("sha256", bytes) };
  }
}

/** The project files that the user has agreed to, each for one exact content. */
export class Trust {
  readonly #home: Home;
  readonly #hashes: Registry<string>;
  readonly #wanted = new Set<string>();

  constructor(home: Home, report: (notice: string) => void) {
    this.#home = home;
    this.#hashes = new Registry(home.file("trust.json"), report);
  }

  covers(path: string, content: string): boolean {
    return this.coversHash(path, sha256(content));
  }

  coversHash(path: string, hash: string): boolean {
    return this.#hashes.get(path) === hash;
  }

  /** Whether `copy` has the content that `path` was trusted with. */
  coversFile(path: string, copy: string): boolean {
    return this.coversHash(path, contentOf(copy).sha256);
  }

  /** Has `list` offer files that no config names, such as those of an editor's server. */
  want(paths: string[]): void {
    for (const path of paths) this.#wanted.add(path);
  }

  list(workdir: string, serverFiles: string[] = []) {
    const agents = projectFolders("agents", workdir).filter(({ path }) => path !== this.#home.file("agents"));
    const others = PROJECT_PATHS.map((folder) => join(workdir, folder))
      .filter((folder) => folder !== this.#home.root)
      .flatMap((path) => (statSync(path, { throwIfNoEntry: false })?.isFile() ? [path] : filesUnder(path)))
      .filter((path) => /\.(jsonc?|ya?ml|md|m?js)$/.test(path));
    others.push(...openCodeConfigs(workdir).map(({ path }) => path));
    const wanted = [...this.#wanted].filter((path) => isInside(workdir, path) && existsSync(path));
    const programs = new Set([...serverFiles, ...wanted]);
    return [...new Set([...others, ...agents.flatMap(definitionsIn), ...programs])].flatMap((path) => {
      try {
        // Unlike a program, a set-up file must be text.
        if (!programs.has(path)) readUserFile(path);
        const file = contentOf(path);
        return { path, ...file, trusted: this.coversHash(path, file.sha256) };
      } catch {
        // What can't be read has no effect. Its loader says why, and the other files can still be trusted.
        return [];
      }
    });
  }

  accept(files: readonly { path: string; sha256: string }[]): void {
    this.#hashes.update(Object.fromEntries(files.map((file) => [file.path, file.sha256])));
  }
}
