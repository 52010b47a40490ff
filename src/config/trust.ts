import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import type { Home } from "../../records/home.ts";
import { Registry } from "../../records/registry.ts";
import { filesUnder, isInside, readUserFile } from "../lib/files.ts";
import { definitionsIn, projectFolders } from "./locations.ts";

/** Where a project can keep things that change what the host does. */
const PROJECT_PATHS = [".rookery", ".carina/workflows", ".claude/workflows", ".mcp.json"];

export const needsTrust = (workdir: string, path: string) =>
  [...PROJECT_PATHS, ".carina/agents"].some((folder) => isInside(join(workdir, folder), path));

export const sha256 = (content: string) => hash("sha256", content);

/** The project files that the user has agreed to, each for one exact content. */
export class Trust {
  readonly #home: Home;
  readonly #hashes: Registry<string>;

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

  list(workdir: string) {
    const agents = projectFolders("agents", workdir).filter(({ path }) => path !== this.#home.file("agents"));
    const others = PROJECT_PATHS.map((folder) => join(workdir, folder))
      .filter((folder) => folder !== this.#home.root)
      .flatMap((path) => (statSync(path, { throwIfNoEntry: false })?.isFile() ? [path] : filesUnder(path)))
      .filter((path) => /\.(jsonc?|ya?ml|md|m?js)$/.test(path));
    return [...new Set([...others, ...agents.flatMap(definitionsIn)])].flatMap((path) => {
      try {
        const content = readUserFile(path) ?? "";
        return { path, content, sha256: sha256(content), trusted: this.covers(path, content) };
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
