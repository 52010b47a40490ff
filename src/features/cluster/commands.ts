import { type Command, InvalidArgumentError, Option } from "commander";
import { MODES, POOL_NAME } from "../../../protocol/enums.ts";
import { plural } from "../../../protocol/format/text.ts";
import type { Flags } from "../../cli/context.ts";
import { progress, result } from "../../cli/output.ts";
import type { WorkerOptions } from "./worker/worker.ts";

function parsePool(text: string): string {
  if (POOL_NAME.test(text)) return text;
  throw new InvalidArgumentError("Use 1 to 64 letters, digits, _ and -.");
}

function parseSlots(text: string): number {
  if (/^[1-9]\d{0,4}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, 1 or more.");
}

async function work({ json, ...options }: Flags & WorkerOptions): Promise<void> {
  const { Worker } = await import("./worker/worker.ts");
  // Its terminal or its log's reader may go before it does.
  process.stderr.on("error", () => {});
  const worker = await Worker.start(options, progress);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => worker.leave());
  const { name, pool, concurrency, permissions, workdir, agents } = worker.describe();
  result(
    json,
    { name, pool, concurrency, permissions, workdir, agents },
    `${name} serves the pool "${pool}" in ${workdir}: ${plural(concurrency, "slot")}, ${permissions} at most. Agents: ${agents.join(", ")}.`,
  );
  await worker.ended;
  process.exit(0);
}

export function addWorkerCommand(program: Command): void {
  program
    .command("worker")
    .description("run tasks for hosts on other machines, with this machine's agents and keys")
    .option("--nats <url>", "the NATS server, or several with commas between (default: the config's cluster.nats)")
    .option("--pool <name>", "the pool that it serves", parsePool, "default")
    .option("--concurrency <number>", "tasks at a time", parseSlots, 4)
    .option("--workdir <directory>", "where its tasks work (default: here)")
    .addOption(new Option("--permissions <mode>", "the most that any task may do").choices(MODES).default("edit"))
    .option("--name <name>", "what hosts call it (default: the machine's name and a number)")
    .option("--creds <file>", "a NATS credentials file")
    .option("--tlsca <file>", "the authority that signed the server's certificate")
    .option("--tlscert <file>", "this worker's certificate")
    .option("--tlskey <file>", "its key")
    .action(function () {
      return work(this.optsWithGlobals<Flags & WorkerOptions>());
    });
}
