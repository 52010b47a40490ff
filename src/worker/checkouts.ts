import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { bundleName, fetchBundle, hasCommit, sendBundle } from "../agents/remote/bundles.ts";
import type { Link } from "../agents/remote/link.ts";
import type { Shipment } from "../agents/remote/wire.ts";
import { Git, inTurn } from "../core/worktrees/git.ts";

/** A host is told of this many commits that the store has, and sends only what they lack. */
const RECENT_COMMITS = 8;

/** Checkouts of hosts' commits. They share one store of objects, so a commit crosses the network once. */
export class Checkouts {
  readonly #link: Link;
  readonly #root: string;
  readonly #env: Record<string, string>;
  #recent: string[] = [];

  constructor(link: Link, root: string, env: Record<string, string>) {
    this.#link = link;
    this.#root = root;
    this.#env = env;
  }

  pathOf(conversation: string): string {
    return join(this.#root, `at-${conversation}`);
  }

  /** `request` has the host put the commit in the object store. */
  async open(path: string, commit: string, request: (has: string[]) => Promise<Shipment>): Promise<void> {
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
    const recent = this.#recent.filter((each) => each.length === commit.length);
    const shipment = (await hasCommit(store, commit)) ? undefined : await request(recent);
    await inTurn(directory, async () => {
      if (shipment && !(await hasCommit(store, commit))) {
        for (const cut of shipment.shallow) appendFileSync(join(directory, "shallow"), `${cut}\n`);
        await fetchBundle(this.#link, shipment.bundle, store);
      }
      this.#recent = [commit, ...this.#recent.filter((each) => each !== commit)].slice(0, RECENT_COMMITS);
      if (existsSync(path)) await new Git(path, this.#env).run("checkout", "--quiet", "--detach", commit);
      else await store.run("worktree", "add", "--quiet", "--force", "--detach", path, commit);
    });
  }

  /** Unless its work was merged, one that holds files which git ignores stays: they were never sent back. */
  async remove(path: string, merged: boolean): Promise<void> {
    if (!existsSync(join(path, ".git"))) return;
    const git = new Git(path, this.#env);
    if (await git.run("status", "--porcelain", ...(merged ? [] : ["--ignored"]))) return;
    const store = await git.run("rev-parse", "--git-common-dir");
    await inTurn(store, () => new Git(store, this.#env).run("worktree", "remove", path));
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
      await sendBundle(this.#link, bundleName(head, lease), git, [base]);
    return head;
  }
}
