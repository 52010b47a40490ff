import { execFile } from "node:child_process";

/** An agent may have edited a hook that the repository tracks, and signing would ask for a passphrase. */
const SETTINGS = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "commit.gpgSign=false", "core.quotePath=false"];
const STAND_IN = ["-c", "user.name=Rookery", "-c", "user.email=rookery@localhost"];
/** Set by whoever runs Rookery from a git hook, and would point every command at that repository. */
const LOCATION = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX)$/;
const MOST_BYTES = 256 * 1024 * 1024;

/** Git in one directory, running none of the repository's hooks. */
export class Git {
  readonly #cwd: string;
  readonly #env: Record<string, string>;

  constructor(cwd: string, env: Record<string, string>) {
    this.#cwd = cwd;
    this.#env = Object.fromEntries(Object.entries(env).filter(([name]) => !LOCATION.test(name)));
  }

  raw(...args: string[]): Promise<string> {
    const all = ["-C", this.#cwd, ...SETTINGS.flatMap((setting) => ["-c", setting]), ...args];
    return new Promise((resolve, reject) => {
      execFile("git", all, { env: this.#env, maxBuffer: MOST_BYTES }, (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        reject(new Error(error.code === "ENOENT" ? "git was not found." : (stderr || stdout).trim() || error.message));
      }).stdin?.end();
    });
  }

  async run(...args: string[]): Promise<string> {
    return (await this.raw(...args)).replace(/\n$/, "");
  }

  async names(...args: string[]): Promise<string[]> {
    return (await this.raw(...args)).split("\0").filter(Boolean);
  }

  succeeds(...args: string[]): Promise<boolean> {
    return this.raw(...args).then(
      () => true,
      () => false,
    );
  }

  /** For a command that commits: as the user, if git knows who that is. */
  async authored(...args: string[]): Promise<string> {
    return this.run(...((await this.succeeds("var", "GIT_COMMITTER_IDENT")) ? [] : STAND_IN), ...args);
  }
}

const queues = new Map<string, Promise<unknown>>();

/** Git's locks fail rather than wait, so changes to one repository take turns. */
export function inTurn<T>(repository: string, work: () => Promise<T>): Promise<T> {
  const result = (queues.get(repository) ?? Promise.resolve()).then(work);
  const tail = result.catch(() => {}).finally(() => queues.get(repository) === tail && queues.delete(repository));
  queues.set(repository, tail);
  return result;
}
