// The one place that runs git.
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Processes } from "./processes.ts";

/** An agent may have edited a hook that the repository tracks, and signing would ask for a passphrase. */
const SETTINGS = {
  "core.hooksPath": "/dev/null",
  "core.fsmonitor": "false",
  "core.quotePath": "false",
  "core.safecrlf": "false",
  "core.ignoreStat": "false",
  "commit.gpgSign": "false",
  "submodule.recurse": "false",
  "maintenance.auto": "false",
};
const STAND_IN = { "user.name": "Rookery", "user.email": "rookery@localhost" };
/** Set by whoever runs Rookery from a git hook, and would point every command at that repository. */
const LOCATION = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX)$/;
const MAX_BYTES = 256 * 1024 * 1024;
const SYNC_TIMEOUT_MS = 5000;

export const SUBMODULE_MODE = "160000";
export const ABSENT_MODE = "000000";

export interface GitOptions {
  /** Owns each git process, so that none outlives its owner. */
  processes: Pick<Processes, "start">;
  env: Readonly<Record<string, string | undefined>>;
  signal?: AbortSignal;
  settings?: Record<string, string>;
  /** Added to the environment. */
  variables?: Record<string, string>;
  /** An index file to use in place of the checkout's own. */
  index?: string;
}

interface Output {
  code: number | null;
  stdout: Buffer;
  stderr: string;
  /** It was ended for writing more than `maxBytes`. */
  cut: boolean;
}

/** A path as git stores it, one character for each byte, since a file's name need not be UTF-8. */
export type RawPath = string;
export const readable = (path: RawPath) => Buffer.from(path, "latin1").toString();
export const onDisk = (root: string, path: RawPath) =>
  Buffer.concat([Buffer.from(join(root, "/")), Buffer.from(path, "latin1")]);
export const recordsOf = (output: Buffer) => output.toString("latin1").split("\0").filter(Boolean);

/** For reading the user's own settings, which `Git` overrides. Gives "" if git has no answer. */
export const askGitSync = (cwd: string, ...args: string[]) =>
  spawnSync("git", args, { cwd, encoding: "utf8", timeout: SYNC_TIMEOUT_MS }).stdout ?? "";

export function withoutLocation(given: GitOptions["env"]): Record<string, string> {
  const env: Record<string, string> = {};
  for (const [name, value] of Object.entries(given)) if (value !== undefined && !LOCATION.test(name)) env[name] = value;
  return env;
}

/** Git in one directory, running none of the repository's hooks. */
export class Git {
  readonly cwd: string;
  readonly #options: GitOptions;

  constructor(cwd: string, options: GitOptions) {
    this.cwd = cwd;
    this.#options = options;
  }

  at(cwd: string): Git {
    return new Git(cwd, { ...this.#options, index: undefined });
  }

  with(options: Pick<GitOptions, "signal" | "settings" | "index" | "variables">): Git {
    const settings = { ...this.#options.settings, ...options.settings };
    return new Git(this.cwd, { ...this.#options, ...options, settings });
  }

  /** Ends its commands. */
  get signal(): AbortSignal {
    return this.#options.signal ?? new AbortController().signal;
  }

  /** Git whose commands this signal ends too. */
  until(signal: AbortSignal): Git {
    return this.with({ signal: AbortSignal.any([this.signal, signal]) });
  }

  #environment(): Record<string, string> {
    const { env: given, settings, index } = this.#options;
    const env = withoutLocation(given);
    // Unlike `-c`, these take a name with "=" in it.
    let count = Number(env.GIT_CONFIG_COUNT) || 0;
    for (const [name, value] of Object.entries({ ...SETTINGS, ...settings })) {
      env[`GIT_CONFIG_KEY_${count}`] = name;
      env[`GIT_CONFIG_VALUE_${count++}`] = value;
    }
    return {
      ...env,
      ...this.#options.variables,
      GIT_CONFIG_COUNT: String(count),
      ...(index && { GIT_INDEX_FILE: index }),
    };
  }

  /** Resolves whatever the exit code. After an abort it rejects, once git has ended. */
  async exec(
    args: readonly string[],
    { input, maxBytes = MAX_BYTES }: { input?: Buffer; maxBytes?: number } = {},
  ): Promise<Output> {
    const { processes, signal } = this.#options;
    signal?.throwIfAborted();
    const { child, end } = processes.start("git", ["-C", this.cwd, ...args], { cwd: "/", env: this.#environment() });
    const chunks: Buffer[] = [];
    let [bytes, stderr] = [0, ""];
    let ending: Promise<void> | undefined;
    const stop = () => {
      ending ??= end();
    };
    child.stdout.on("data", (chunk: Buffer) => {
      if (bytes <= maxBytes) chunks.push(chunk);
      bytes += chunk.length;
      if (bytes > maxBytes) stop();
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-10_000);
    });
    child.stdin.end(input);
    signal?.addEventListener("abort", stop);
    const [code] = await once(child, "close")
      .catch((error) => Promise.reject(error.code === "ENOENT" ? new Error("git was not found.") : error))
      .finally(() => signal?.removeEventListener("abort", stop));
    await ending;
    signal?.throwIfAborted();
    const stdout = Buffer.concat(chunks, Math.min(bytes, maxBytes));
    return { code, stdout, stderr: stderr.trim(), cut: bytes > maxBytes };
  }

  /** `codes` are the exit codes that count as an answer. */
  async bytes(args: readonly string[], { input, codes = [0] }: { input?: Buffer; codes?: number[] } = {}) {
    const { code, stdout, stderr, cut } = await this.exec(args, { input });
    if (cut) throw new Error(`git ${args[0]} wrote more than ${MAX_BYTES} bytes.`);
    if (code !== null && codes.includes(code)) return stdout;
    throw new Error(stderr || `git ${args[0]} ${code === null ? "was ended" : `exited with ${code}`}.`);
  }

  async run(...args: string[]): Promise<string> {
    return (await this.bytes(args)).toString().replace(/\n$/, "");
  }

  /** For a command that exits with 1 when it finds nothing. */
  async find(...args: string[]): Promise<string | undefined> {
    return (await this.bytes(args, { codes: [0, 1] })).toString().trim() || undefined;
  }

  /** For a command that is given `-z`. */
  async records(...args: string[]): Promise<RawPath[]> {
    return recordsOf(await this.bytes(args));
  }

  /** For a command that is given `-z`, and reads its standard input. */
  async feed(records: readonly RawPath[], ...args: string[]): Promise<void> {
    if (records.length) await this.bytes(args, { input: Buffer.from(`${records.join("\0")}\0`, "latin1") });
  }

  async succeeds(...args: string[]): Promise<boolean> {
    return (await this.exec(args)).code === 0;
  }

  resolve(name: string): Promise<string | undefined> {
    return this.find("rev-parse", "--quiet", "--verify", name);
  }

  async contains(commit: string, ancestor: string): Promise<boolean> {
    return commit === ancestor || (await this.find("merge-base", commit, ancestor)) === ancestor;
  }

  /** Makes a commit and moves no ref. It is the user's, if git knows who that is. */
  async commit(tree: string, parents: readonly string[], message: string): Promise<string> {
    const args = ["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent])];
    const input = Buffer.from(`${message.replaceAll("\0", "")}\n`);
    const made = await this.bytes(args, { input }).catch(() =>
      this.with({ settings: STAND_IN }).bytes(args, { input }),
    );
    return made.toString().trim();
  }

  /** The files that differ between two trees, or between a tree and the index. */
  async changes(from: string, to?: string): Promise<Change[]> {
    const [command, ...sides] = to
      ? (["diff-tree", "-r", from, to] as const)
      : (["diff-index", "--cached", from, "--"] as const);
    const records = await this.records(command, "-z", "--no-renames", "--ignore-submodules=none", ...sides);
    return records.flatMap((record, i) => {
      if (i % 2) return [];
      const [oldMode = "", newMode = "", oldId = "", newId = ""] = record.slice(1).split(" ");
      return { path: records[i + 1] ?? "", old: { mode: oldMode, id: oldId }, new: { mode: newMode, id: newId } };
    });
  }

  /** Sets these paths of the index to one side of their change. */
  stage(changes: readonly Change[], side: "old" | "new"): Promise<void> {
    const entries = changes.map(({ path, [side]: { mode, id } }) => `${mode} ${id}\t${path}`);
    // Removals sort first, so that a file can take a folder's place.
    return this.feed(entries.sort(), "update-index", "-z", "--index-info");
  }

  /** The folder with this checkout's index and HEAD. */
  directory(): Promise<string> {
    // Without its link, git would look further up, and might find another repository.
    if (!existsSync(join(this.cwd, ".git"))) throw new Error(`${this.cwd} is no longer a git checkout.`);
    return this.run("rev-parse", "--absolute-git-dir");
  }
}

export interface Change {
  path: RawPath;
  old: { mode: string; id: string };
  new: { mode: string; id: string };
}
