import type { Agent, Backend } from "../core/session/backend.ts";
import { functionBackend } from "./function.ts";

type Kind = Agent["kind"];

/** A backend's code, and its SDK, load when an agent of its kind is first used. */
const LOADERS: { [K in Kind]?: () => Promise<Backend<K>> } = {
  function: async () => functionBackend,
  builtin: async () => (await import("./builtin/backend.ts")).builtinBackend,
  cli: async () => (await import("./cli/backend.ts")).cliBackend,
  acp: async () => new (await import("./acp/backend.ts")).AcpBackend(),
};

export class Backends {
  readonly #loaded = new Map<Kind, Backend | Promise<Backend>>();

  get(kind: Kind): Backend | Promise<Backend> {
    let backend = this.#loaded.get(kind);
    if (!backend) {
      const load = LOADERS[kind];
      if (!load) throw new Error(`This host runs no ${kind} agents.`);
      backend = (load() as Promise<Backend>).then((loaded) => {
        this.#loaded.set(kind, loaded);
        return loaded;
      });
      this.#loaded.set(kind, backend);
    }
    return backend;
  }

  /** For a backend that has to be there from the start. */
  put(kind: Kind, backend: Backend): void {
    this.#loaded.set(kind, backend);
  }

  async release(conversation: string): Promise<void> {
    for (const backend of this.#loaded.values()) await (await backend).release?.(conversation);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#loaded.values()].map(async (backend) => (await backend).close?.()));
  }
}
