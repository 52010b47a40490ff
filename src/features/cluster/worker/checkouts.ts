import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { Git, type GitOptions } from "../../../lib/git.ts";
import { createCheckout, deleteCheckout, isCheckedOut } from "../../workspaces/checkout.ts";
import { checkSettled, listed, withRepoLock } from "../../workspaces/git.ts";
import { snapshotCommit } from "../../workspaces/snapshot.ts";
import { unsavedIn } from "../../workspaces/unsaved.ts";
import { bundleName, fetchBundle, hasCommit, sendBundle } from "../transport/bundles.ts";
import type { Link } from "../transport/link.ts";
import type { Shipment } from "../transport/wire.ts";

/** A host is told of this many commits that the store has, and sends only what they lack. */
const RECENT_COMMITS = 8;

/** Checkouts of hosts' commits. They share one store of objects, so a commit crosses the network once. */
export class Checkouts {
  readonly #link: Link;
  readonly #root: string;
  readonly #options: GitOptions;
  /** By checkout, the last commit that its host is known to have been given. */
  readonly #shared = new Map<string, string>();
  #recent: string[] = [];

  constructor(link: Link, root: string, options: GitOptions) {
    this.#link = link;
    this.#root = root;
    this.#options = options;
  }

  pathOf(conversation: string): string {
    return join(this.#root, `at-${conversation}`);
  }

  /** `request` has the host put the commit in the object store. */
  async open(path: string, commit: string, request: (has: string[]) => Promise<Shipment>): Promise<void> {
    const format = commit.length > 40 ? "sha256" : "sha1";
    const directory = join(this.#root, `${format}.git`);
    const store = new Git(directory, this.#options);
    await withRepoLock(directory, async () => {
      if (existsSync(join(directory, "HEAD"))) return;
      mkdirSync(directory, { recursive: true });
      await store.run("init", "--quiet", "--bare", `--object-format=${format}`);
      // No ref names the commits that it holds, so git would take them for garbage.
      await store.run("config", "gc.auto", "0");
    });
    const recent = this.#recent.filter((each) => each.length === commit.length);
    const shipment = (await hasCommit(store, commit)) ? undefined : await request(recent);
    await withRepoLock(directory, async () => {
      if (shipment && !(await hasCommit(store, commit))) {
        for (const cut of shipment.shallow) appendFileSync(join(directory, "shallow"), `${cut}\n`);
        await fetchBundle(this.#link, shipment.bundle, store);
      }
      this.#recent = [commit, ...this.#recent.filter((each) => each !== commit)].slice(0, RECENT_COMMITS);
    });
    const git = store.at(path);
    if (!isCheckedOut(path)) await createCheckout(store, path, commit);
    else if ((await git.resolve("HEAD")) !== commit)
      await git.run("checkout", "--quiet", "--no-overwrite-ignore", "--detach", commit);
    this.#shared.set(path, commit);
  }

  /** Names what a checkout holds that was never sent back, such as files that git ignores. */
  async unsent(path: string): Promise<string | undefined> {
    const shared = this.#shared.get(path);
    return shared ? listed(await unsavedIn(new Git(path, this.#options), shared, this.#root)) || undefined : path;
  }

  /** Throws if that would lose a file. */
  async remove(path: string): Promise<void> {
    if (!isCheckedOut(path)) return;
    const unsent = await this.unsent(path);
    if (unsent) throw new Error(`These files were not sent back: ${unsent}`);
    const git = new Git(path, this.#options);
    await deleteCheckout(git.at(await git.run("rev-parse", "--git-common-dir")), path);
    this.#shared.delete(path);
  }

  /** Commits what is in the checkout, and sends what is new. Returns the commit, unless nothing changed. */
  async sendBack(path: string, base: string, lease: string, message: string): Promise<string | undefined> {
    const git = new Git(path, this.#options);
    await checkSettled(git);
    const head = await snapshotCommit(git, message);
    await git.run("read-tree", "--reset", head);
    await git.run("update-ref", "--no-deref", "HEAD", head);
    if (head === base) return undefined;
    // An agent that only went back in history has added nothing to send.
    if (await git.run("rev-list", "-1", `${base}..HEAD`))
      await sendBundle(this.#link, bundleName(head, lease), git, [base]);
    this.#shared.set(path, head);
    return head;
  }
}
