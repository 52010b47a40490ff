import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { bundleName, fetchBundle, hasCommit, sendBundle } from "../agents/remote/bundles.ts";
import type { Link } from "../agents/remote/link.ts";
import { Git, inTurn } from "../core/worktrees/git.ts";

/** Checkouts of hosts' commits. They share one store of objects, so a commit crosses the network once. */
export class Checkouts {
  readonly #link: Link;
  readonly #root: string;
  readonly #env: Record<string, string>;

  constructor(link: Link, root: string, env: Record<string, string>) {
    this.#link = link;
    this.#root = root;
    this.#env = env;
  }

  pathOf(conversation: string): string {
    return join(this.#root, `at-${conversation}`);
  }

  /** `request` has the host put the commit in the object store. */
  async open(path: string, commit: string, request: () => Promise<void>): Promise<void> {
    const format = commit.length > 40 ? "sha256" : "sha1";
    const directory = join(this.#root, `${format}.git`);
    const store = new Git(directory, this.#env);
    await inTurn(directory, async () => {
      if (existsSync(join(directory, "HEAD"))) return;
      mkdirSync(directory, { recursive: true });
      await store.run("init", "--quiet", "--bare", `--object-format=${format}`);
      // No ref names the commits that it holds, so git would take them for garbage.
      await store.run("config", "gc.auto", "0");
    });
    if (!(await hasCommit(store, commit))) await request();
    await inTurn(directory, async () => {
      if (!(await hasCommit(store, commit))) await fetchBundle(this.#link, bundleName(commit), store);
      if (existsSync(path)) await new Git(path, this.#env).run("checkout", "--quiet", "--detach", commit);
      else await store.run("worktree", "add", "--quiet", "--force", "--detach", path, commit);
    });
  }

  /** Commits what is in the checkout, and sends what is new. Returns the commit, unless nothing changed. */
  async sendBack(path: string, base: string, lease: string, message: string): Promise<string | undefined> {
    const git = new Git(path, this.#env);
    if (!existsSync(join(path, ".git"))) throw new Error(`${path} is no longer a git checkout.`);
    if (await git.run("status", "--porcelain", "--untracked-files=all")) {
      await git.run("add", "--all");
      await git.authored("commit", "--quiet", "--allow-empty", "--message", message);
    }
    const head = await git.run("rev-parse", "HEAD");
    if (head === base) return undefined;
    // An agent that only went back in history has added nothing to send.
    if (await git.run("rev-list", "-1", `${base}..HEAD`))
      await sendBundle(this.#link, bundleName(head, lease), git, base);
    return head;
  }
}
