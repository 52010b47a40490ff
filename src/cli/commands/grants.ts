import type { Command } from "commander";
import { RookeryError } from "../../../protocol/errors.ts";
import { action, type Context, type Flags } from "../context.ts";
import { acknowledge, result } from "../output.ts";

async function list(context: Context): Promise<void> {
  const reply = await context.client.call("grants.list", { session_key: await context.existingSession() });
  const lines = reply.grants.map(({ id, description }) => `${id}  ${description}`);
  result(context.flags.json, reply, lines.join("\n") || "This session has no grants.");
}

async function revoke(context: Context<Flags & { all?: boolean }>, id: string | undefined): Promise<number> {
  const { client, flags } = context;
  if (!id === !flags.all) throw new RookeryError("invalid_params", "Name a grant, or give --all.");
  const reply = await client.call("grants.revoke", { session_key: await context.existingSession(), id });
  return acknowledge(
    flags.json,
    reply,
    reply.ok,
    "Revoked.",
    `There is no grant ${id}. \`rookery grants\` lists them.`,
  );
}

export function addGrantCommands(program: Command): void {
  program
    .command("grants")
    .description("list what you have allowed beyond the session's mode")
    .action(action(list))
    .command("revoke")
    .description("take a grant back")
    .argument("[id]")
    .option("--all", "all of the session's and its project's")
    .action(action(revoke));
}
