// The host, for a command that stays as long as an editor does, and so outlives crashes and restarts.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Client } from "../../protocol/client.ts";
import type { Call } from "../../protocol/methods.ts";
import { resolveHome } from "../../protocol/serve-file.ts";
import { patiently } from "../cli/follow.ts";
import { connectOrStart, insideAgent } from "../cli/host-process.ts";

export class LastingHost {
  readonly client: Client;
  /** Each gives a new host what the last one held only in memory. */
  readonly restorers = new Set<() => Promise<unknown>>();
  #connected = true;
  #starting: Promise<void> | undefined;
  #restored: Promise<unknown> | undefined;

  constructor(client: Client) {
    this.client = client;
    client.onConnection((connected) => {
      this.#connected = connected;
      if (connected) this.#restored = Promise.allSettled([...this.restorers].map((restore) => restore()));
    });
  }

  /** Starts a host if there is none. */
  readonly call = (async (method: "system.ping", params: Record<string, never>) => {
    await this.#ready(true);
    return this.client.call(method, params);
  }) as Call;

  /** Asks again after each loss. It replaces a host that crashed, but not one that the user stopped. */
  readonly wait = ((method: "system.ping", params: Record<string, never>) =>
    patiently(async () => {
      await this.#ready(existsSync(join(resolveHome(), "serve.json")));
      return this.client.call(method, params);
    })) as Call;

  async #ready(mayStart: boolean): Promise<void> {
    if (!this.#connected && mayStart && !insideAgent) {
      this.#starting ??= connectOrStart()
        .then((client) => client.close())
        .finally(() => {
          this.#starting = undefined;
        });
      await this.#starting;
    }
    // The client holds a call back until it has reconnected.
    if (!this.#connected) await this.client.call("system.ping");
    await this.#restored;
  }
}
