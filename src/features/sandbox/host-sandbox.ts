import { homedir } from "node:os";
import { delimiter, isAbsolute } from "node:path";
import { messageOf } from "../../../protocol/errors.ts";
import { findProgram } from "../../agents/find-program.ts";
import type { Environment } from "../../config/environment.ts";
import type { Sandbox, SandboxedCommand, SandboxScope } from "../../core/turn/command.ts";
import { isInside, realPath } from "../../lib/files.ts";
import type { HostParts } from "../../server/request.ts";
import type { Programs, Runtime } from "./runtime.ts";

const INSTALL = "Install the packages bubblewrap and socat (on Debian: sudo apt install bubblewrap socat).";
const RETRY_MS = 60_000;

/** One host's sandbox. Nothing is loaded or started before the first command. */
export class HostSandbox implements Sandbox {
  readonly #host: HostParts;
  #programs: Programs | undefined;
  #runtime: Promise<Runtime> | undefined;
  #failure: { reason: string; at: number } | undefined;

  constructor(host: HostParts) {
    this.#host = host;
  }

  knownProblem(workdir: string | undefined, env: Environment): string | undefined {
    if (process.platform !== "linux") return "It runs only on Linux.";
    this.#programs ??= findPrograms(this.#host.env);
    if (!this.#programs) return INSTALL;
    if (workdir && (isInside(workdir, realPath(env.HOME || homedir())) || workdir === this.#host.services.home.root))
      return `${workdir} holds a home that it would have to hide. Work in a project's directory.`;
    return this.#failure && performance.now() - this.#failure.at < RETRY_MS ? this.#failure.reason : undefined;
  }

  async problem(workdir: string | undefined, env: Environment): Promise<string | undefined> {
    return this.knownProblem(workdir, env) ?? this.#started().then(() => undefined, messageOf);
  }

  async start(scope: SandboxScope, command: string, env: Record<string, string>): Promise<SandboxedCommand> {
    const [runtime, { profileFor }] = await Promise.all([this.#started(), import("./profile.ts")]);
    const { services, sessions } = this.#host;
    const workspaces = sessions.open.map(({ state }) => state.workdir);
    // The host is out of reach from inside, and its token must not be a way out.
    const { ROOKERY_URL, ROOKERY_TOKEN, ...kept } = env;
    return runtime.start(await profileFor(scope, env, services.home.root, workspaces), command, kept);
  }

  #started(): Promise<Runtime> {
    this.#runtime ??= this.#launch().catch((error) => {
      const reason = `It could not start: ${messageOf(error)}`;
      this.#failure = { reason, at: performance.now() };
      this.#runtime = undefined;
      throw new Error(reason);
    });
    return this.#runtime;
  }

  async #launch(): Promise<Runtime> {
    const { Runtime } = await import("./runtime.ts");
    if (!this.#programs) throw new Error(INSTALL);
    const runtime = new Runtime(this.#host.services.processes, this.#programs, this.#host.env);
    await runtime.test();
    void runtime.exited.then(() => {
      this.#runtime = undefined;
    });
    return runtime;
  }
}

function findPrograms(env: Environment): Programs | undefined {
  // `npx` puts a project's own folder on PATH, and an agent can write there.
  const trusted = (env.PATH ?? "")
    .split(delimiter)
    .filter((path) => isAbsolute(path) && !path.includes("node_modules"));
  const find = (name: string) => findProgram(name, { PATH: trusted.join(delimiter) }, "/");
  const bwrap = find("bwrap");
  const socat = bwrap && find("socat");
  return bwrap && socat ? { bwrap: realPath(bwrap), socat: realPath(socat) } : undefined;
}
