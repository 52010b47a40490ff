import { setMaxListeners } from "node:events";
import { availableParallelism } from "node:os";
import { isAbsolute } from "node:path";
import { DEFAULT_LIMITS } from "../../../protocol/config.ts";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import type { Machine } from "../../../protocol/methods/oncall/index.ts";
import { Registry } from "../../../records/registry.ts";
import { type Environment, withoutSecrets } from "../../config/environment.ts";
import type { Services } from "../../core/session/services.ts";
import type { HostParts } from "../../server/request.ts";
import { MachinePoller } from "./machine-poller.ts";
import { line, runOn, said } from "./ssh.ts";

const LOCAL = "local";
const NEEDED = "awk cat date grep head ls mkdir mv rm sleep tail wc";

/** A path on a machine as a shell word. It starts at the login's home unless it is absolute. */
export function fromHome(path: string): string {
  return path.startsWith("/") ? line(path) : `"$HOME"/${line(path.replace(/^~(\/|$)/, ""))}`;
}

const byHost = new WeakMap<HostParts, Machines>();

export const machinesOf = (host: HostParts): Machines =>
  byHost.getOrInsertComputed(
    host,
    () => new Machines(host.services, host.env, (notice) => host.sessions.report(notice)),
  );

/** The host's machines, and one poller for each that is in use. */
export class Machines {
  readonly #services: Services;
  readonly #env: Record<string, string>;
  readonly #rows: Registry<Machine>;
  readonly #watches = new Map<string, MachinePoller>();
  readonly #closing = new AbortController();

  constructor(services: Services, env: Environment, report: (notice: string) => void) {
    this.#services = services;
    this.#env = withoutSecrets(env, { limits: DEFAULT_LIMITS });
    this.#rows = new Registry(services.home.file("machines.json"), report);
    setMaxListeners(0, this.#closing.signal);
  }

  list(): Machine[] {
    return Object.values({ [LOCAL]: { id: LOCAL, max_jobs: availableParallelism() }, ...this.#rows.rows });
  }

  get(id: string): Machine {
    const machines = this.list();
    const machine = machines.find((each) => each.id === id);
    if (machine) return machine;
    const ids = machines.map((each) => each.id);
    throw new RookeryError("not_found", `There is no machine "${oneLine(id)}". ${suggest(id, ids)}`);
  }

  /** What is left out of `given` stays as it was. */
  add(given: Partial<Machine> & { id: string }): Machine {
    const before = this.list().find(({ id }) => id === given.id);
    const stated = Object.entries(given).filter(([, value]) => value !== undefined);
    const machine: Machine = { id: given.id, max_jobs: 1, ...before, ...Object.fromEntries(stated) };
    const problem =
      given.id === LOCAL
        ? (given.ssh || given.ssh_config || given.jobs_dir) && "`local` is this machine: only its job limit can be set."
        : !machine.ssh
          ? "ssh: say where it is, such as user@box."
          : machine.ssh_config && !isAbsolute(machine.ssh_config) && "ssh_config: must be an absolute path.";
    if (problem) throw new RookeryError("invalid_params", problem);
    this.#rows.update({ [machine.id]: machine });
    void this.#watches.get(machine.id)?.poll();
    return machine;
  }

  remove(id: string): void {
    if (this.get(id).id === LOCAL) throw new RookeryError("invalid_params", "`local` always exists.");
    const users = [...(this.#watches.get(id)?.watched ?? [])].map(({ campaign }) => campaign.id);
    if (users.length) throw new RookeryError("turn_in_progress", `"${id}" is in use by ${users.join(", ")}.`);
    this.#rows.update({ [id]: undefined });
  }

  /** As a shell word. */
  jobsDir(machine: Machine): string {
    return fromHome(machine.ssh ? (machine.jobs_dir ?? ".rookery/jobs") : this.#services.home.file("jobs"));
  }

  async run(id: string, lines: readonly string[], seconds?: number): Promise<Buffer> {
    this.#closing.signal.throwIfAborted();
    return runOn(this.get(id), lines, { env: this.#env, signal: this.#closing.signal, seconds });
  }

  async doctor(machine: Machine): Promise<{ id: string; ok: boolean; detail: string }> {
    const script = [
      `for tool in ${NEEDED}; do command -v $tool >/dev/null || echo "@ problem It has no $tool."; done`,
      `root=${this.jobsDir(machine)}`,
      `mkdir -p "$root" && put "$root/doctor" ok && rm "$root/doctor" || echo "@ problem $root can't be written."`,
      `identify $$; [ -n "$identity" ] || echo "@ problem It has neither /proc nor ps."`,
      `echo "@ root $root"`,
    ];
    try {
      const answer = await this.run(machine.id, script);
      const problems = said(answer, "problem").flat().join(" ");
      const detail = problems || `Jobs are kept in ${said(answer, "root").flat().join(" ")}.`;
      return { id: machine.id, ok: !problems, detail };
    } catch (error) {
      const hint = machine.ssh ? ` \`ssh ${machine.ssh} true\` must work without a prompt.` : "";
      return { id: machine.id, ok: false, detail: messageOf(error) + hint };
    }
  }

  watch(id: string): MachinePoller {
    const connection = {
      machine: () => this.get(id),
      run: (lines: readonly string[], seconds?: number) => this.run(id, lines, seconds),
    };
    return this.#watches.getOrInsertComputed(id, () => new MachinePoller(this.#services, connection));
  }

  /** Closes the connections. Jobs keep running. */
  close(): void {
    this.#closing.abort();
  }
}
