import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import { RookeryError } from "../../../protocol/errors.ts";
import { nearest } from "../../../protocol/format/text.ts";
import { action, type Context, environment, ownSession } from "../context.ts";
import { result } from "../output.ts";
import { openPanel, type PanelPage, panelLink } from "../panel-link.ts";

async function printLink({ client, flags }: Context, page: PanelPage): Promise<void> {
  const panel = await panelLink(client.call, page);
  result(flags.json, { panel }, panel);
}

/** The session gets this shell's environment, and so its keys. */
async function open(context: Context, [given = "."]: string[]): Promise<void> {
  const { call } = context.client;
  const directory = resolve(given);
  const env = environment();
  const found = context.flags.session ?? (await ownSession(call, directory));
  if (found) await call("session.configure", { session_id: found, env });
  const sessionId = found ?? (await call("session.create", { workdir: directory, env })).session_id;
  await printLink(context, { directory, sessionId });
  await openPanel(call, { directory, sessionId });
}

/** A slip in a command's name arrives here too, and must not start a host. */
function checkDirectory(program: Command, [given = ".", ...more]: string[]): void {
  if (!more.length && statSync(given, { throwIfNoEntry: false })?.isDirectory()) return;
  const near = nearest(
    given,
    program.commands.map((command) => command.name()),
  );
  throw new RookeryError(
    "invalid_params",
    `"${[given, ...more].join(" ")}" is neither a command nor a directory. ${near ? `Did you mean "${near}"?` : "--help lists the commands."}`,
  );
}

export function addPanelCommands(program: Command): void {
  program
    .command("url")
    .description("print a link that signs one browser in to the panel")
    .action(action((context) => printLink(context, { directory: process.cwd(), sessionId: context.flags.session })));
  program
    .usage("[options] [directory | command]")
    .argument("[directory...]", "open the panel on this directory (default: the current one)")
    .helpCommand(true)
    .action(function (words: string[]) {
      checkDirectory(program, words);
      return action(open).call(this);
    });
}
