import { resolve } from "node:path";
import type { Command } from "commander";
import { plural } from "../../../protocol/format/text.ts";
import { action, type Context, type Flags } from "../../cli/context.ts";
import { EXIT, printTable, result } from "../../cli/output.ts";

interface MachineFlags extends Flags {
  maxJobs?: number;
  sshConfig?: string;
  jobsDir?: string;
}

async function doctor({ client, flags }: Context, id: string | undefined): Promise<number> {
  const reply = await client.call("oncall.machine.doctor", { id });
  const lines = reply.machines.map((row) => `${row.id}: ${row.ok ? "ready" : "not ready"}. ${row.detail}`);
  result(flags.json, reply, lines.join("\n"));
  return reply.machines.every(({ ok }) => ok) ? EXIT.ok : EXIT.failed;
}

async function addMachine({ client, flags }: Context<MachineFlags>, id: string, ssh?: string): Promise<void> {
  const { maxJobs: max_jobs, jobsDir: jobs_dir, sshConfig } = flags;
  const ssh_config = sshConfig && resolve(sshConfig);
  const reply = await client.call("oncall.machine.add", { id, ssh, ssh_config, jobs_dir, max_jobs });
  const limit = plural(reply.machine.max_jobs, "job");
  result(flags.json, reply, `${id} runs ${limit} at a time. \`rookery oncall machine doctor ${id}\` checks it.`);
}

async function listMachines({ client, flags }: Context): Promise<void> {
  const reply = await client.call("oncall.machines");
  const rows = reply.machines.map(({ id, max_jobs, ssh }) => [id, String(max_jobs), ssh ?? "this machine"]);
  result(flags.json, reply, () => printTable(["ID", "MAX JOBS", "WHERE"], rows));
}

async function removeMachine({ client, flags }: Context, id: string): Promise<void> {
  result(flags.json, await client.call("oncall.machine.remove", { id }), `Removed ${id}. Its files are left there.`);
}

export function addMachineCommands(oncall: Command): void {
  const machine = oncall.command("machine").description("the machines that jobs run on");
  machine
    .command("add")
    .description("register a machine, or change one")
    .argument("<id>")
    .argument("[destination]", "as ssh takes it: an alias, user@box or ssh://user@box:2222")
    .option("--max-jobs <number>", "how many jobs at a time (default: 1)", Number)
    .option("--ssh-config <file>", "a config file for ssh, in place of the usual ones")
    .option("--jobs-dir <path>", "where it keeps logs and outputs (default: ~/.rookery/jobs)")
    .action(action(addMachine));
  machine.command("list").description("list them").action(action(listMachines));
  machine.command("remove").description("forget one").argument("<id>").action(action(removeMachine));
  machine.command("doctor").description("check that jobs can run").argument("[id]").action(action(doctor));
}
