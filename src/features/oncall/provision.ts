import { mkdirSync, rmSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { RookeryError } from "../../../protocol/errors.ts";
import type { Declaration } from "../../../protocol/methods/oncall/index.ts";
import { writeDurably } from "../../../records/home.ts";
import { withoutSecrets } from "../../config/environment.ts";
import type { Session } from "../../core/session/session.ts";
import type { CampaignFacts } from "./campaign.ts";
import { budgetOf } from "./declaration.ts";
import { fromHome, type Machines } from "./machines.ts";
import { exported, library, line, said } from "./ssh.ts";

/** The shell keeps these for itself, and some shells refuse to have them set. */
const SHELL_OWN = /^(_|PWD|OLDPWD|SHELLOPTS|BASHOPTS|BASH_VERSINFO|E?UID|PPID|OPTIND)$/;

/** Outside the records, where no agent's file tools reach. */
export function environmentFile(session: Session, id: string): string {
  return session.services.home.file(`jobs/${id}.env`);
}

/** A local trial may start when no host is running, so its environment has to be on disk. */
function storeEnvironment(session: Session, id: string): string {
  const { config } = session.setup;
  const all = Object.entries(withoutSecrets(session.env, config, config.passEnv));
  const settable = all.filter(([name]) => /^[A-Za-z_]\w*$/.test(name) && !SHELL_OWN.test(name));
  const path = environmentFile(session, id);
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeDurably(path, exported(Object.fromEntries(settable)));
  return path;
}

/** Makes a campaign's directory on its machine, with all that is needed there to run its trials. */
export async function provision(
  session: Session,
  machines: Machines,
  id: string,
  plan: Declaration,
): Promise<Pick<CampaignFacts, "workdir" | "dir" | "queue">> {
  const machine = machines.get(plan.connection);
  const given = plan.remote_dir ?? ".";
  const workdir = machine.ssh || given.startsWith("~") ? given : resolve(session.state.workdir, given);
  const budget = Math.ceil(budgetOf(plan) * 1000);
  const readings = (plan.readings ?? []).map(({ name, command }) => line("reading", name, command));
  const environment = machine.ssh ? "" : storeEnvironment(session, id);
  const settings = [
    `command=${line(plan.command)} meter=${plan.budget_meter} budget=${budget} environment=${line(environment)}`,
    `readings() {\n:\n${readings.join("\n")}\n}`,
  ];
  const script = [
    `workdir=${fromHome(workdir)} root=${machines.jobsDir(machine)} queue_name=${machine.id}.queue`,
    `[ -d "$workdir" ] || { echo "there is no directory $workdir. Nothing is uploaded, so it must exist." >&2; exit; }`,
    `workdir=$(cd "$workdir" && pwd) queue=$root/$queue_name`,
    `dir=${machine.ssh ? `$root/${id}` : line(session.recordDir(id))} library=${line(library())}`,
    `umask 077 && read_clock && mkdir -p "$dir" "$queue/waiting" "$queue/slots" &&`,
    `put "$dir/machine.sh" "$library" && put "$queue/machine.sh" "$library" && put "$dir/deadline" $((now + ${budget})) &&`,
    `put "$dir/workdir" "$workdir" && put "$dir/queue" "$queue" && put "$dir/settings.sh" ${line(
      [...settings, 'read -r workdir <"$campaign/workdir"', 'read -r queue <"$campaign/queue"'].join("\n"),
    )} || exit`,
    `printf '@ path %s\\n' "$workdir" "$dir" "$queue"`,
  ];
  try {
    const paths = said(await machines.run(machine.id, script), "path").map((words) => words.join(" "));
    const [at = "", dir = "", queue = ""] = paths;
    return { workdir: at, dir, queue };
  } catch (error) {
    rmSync(environmentFile(session, id), { force: true });
    throw error instanceof RookeryError ? new RookeryError("invalid_params", error.message) : error;
  }
}
