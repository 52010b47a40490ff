// The host's end of `helper.ts`.
import { createInterface } from "node:readline";
import { JSONRPCClient, type TypedJSONRPCClient } from "json-rpc-2.0";
import { nanoid } from "nanoid";
import { entryFile } from "../../../records/package-files.ts";
import type { Environment } from "../../config/environment.ts";
import type { SandboxedCommand } from "../../core/turn/command.ts";
import type { OwnedProcess, Processes } from "../../lib/processes.ts";
import { awaitCommand } from "../../lib/run-command.ts";
import type { HelperMethods } from "./helper.ts";
import { removePlaceholders } from "./placeholders.ts";
import { prelude } from "./prelude.ts";
import type { Profile } from "./profile.ts";

export interface Programs {
  bwrap: string;
  socat: string;
}

const TIMEOUT_SECONDS = 60;
const MAX_STDERR = 2000;
const SYSTEM_PATH = "/usr/bin:/bin";
const NOTHING: Profile = {
  workdir: "/",
  hidden: [],
  readable: [],
  writable: [],
  guarded: [],
  hosts: [],
  deniedHosts: [],
};

export class Runtime {
  readonly exited: Promise<void>;
  readonly #processes: Processes;
  readonly #socat: string;
  readonly #helper: OwnedProcess;
  readonly #client: TypedJSONRPCClient<HelperMethods>;
  readonly #running = new Set<OwnedProcess>();

  constructor(processes: Processes, { bwrap, socat }: Programs, hostEnv: Environment) {
    this.#processes = processes;
    this.#socat = socat;
    const proxies = Object.entries(hostEnv).flatMap(([name, value]) =>
      value && /^(https?|no)_proxy$/i.test(name) ? [[name, value]] : [],
    );
    const env = { ...Object.fromEntries(proxies), PATH: `${SYSTEM_PATH}:${hostEnv.PATH}`, CLAUDE_CODE_TMPDIR: "/tmp" };
    this.#helper = processes.start(process.execPath, [entryFile("sandbox-helper"), bwrap, socat], { cwd: "/", env });
    const { stdin, stdout, stderr } = this.#helper.child;
    this.#client = new JSONRPCClient((request) => {
      if (!stdin.writable) throw new Error("The sandbox has stopped.");
      stdin.write(`${JSON.stringify(request)}\n`);
    });
    createInterface({ input: stdout }).on("line", (line) => this.#client.receive(JSON.parse(line)));
    let complaint = "";
    stderr.setEncoding("utf8").on("data", (text) => {
      complaint = (complaint + text).slice(-MAX_STDERR);
    });
    this.exited = new Promise((resolve) => {
      this.#helper.child.once("close", () => {
        this.#client.rejectAllPendingRequests(complaint.trim() || "The sandbox has stopped.");
        // Nothing keeps their guards in place any more.
        for (const owned of [this.#helper, ...this.#running]) void owned.end();
        resolve();
      });
    });
  }

  /** Throws unless a command really runs. A kernel or a container may refuse the namespaces. */
  async test(): Promise<void> {
    try {
      const owned = await this.start(NOTHING, "true", { PATH: SYSTEM_PATH });
      const { ok, text } = await awaitCommand(owned, TIMEOUT_SECONDS, new AbortController().signal);
      if (!ok) throw new Error(text);
    } catch (error) {
      await this.#helper.end();
      throw error;
    }
  }

  async start(profile: Profile, command: string, env: Record<string, string>): Promise<SandboxedCommand> {
    // The proxy takes this id as proof of which hosts a connection may reach.
    const id = nanoid(32);
    const release = async () =>
      this.#client.request("release", { id }).then(undefined, (): string[] => {
        // The helper has died, and can't tidy up.
        removePlaceholders(profile.guarded);
        return [];
      });
    let owned: OwnedProcess;
    try {
      const wrapped = await this.#client
        .timeout(TIMEOUT_SECONDS * 1000)
        .request("wrap", { id, profile, command: prelude(profile.hosts, this.#socat) + command });
      // With `exec`, bubblewrap is the host's own child and dies with it. `sh` reads no start-up file.
      owned = this.#processes.start("/bin/sh", ["-c", `exec ${wrapped}`], { cwd: profile.workdir, env });
    } catch (error) {
      await release();
      throw error;
    }
    this.#running.add(owned);
    const { promise: over, resolve } = Promise.withResolvers<unknown>();
    // Every process inside holds the pipes, and all die with the first.
    owned.child.once("close", resolve).once("error", resolve);
    const blockedHosts = over.then(() => {
      this.#running.delete(owned);
      return release();
    });
    return { ...owned, blockedHosts };
  }
}
