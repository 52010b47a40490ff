import type { Command } from "commander";
import { here, printServers } from "../../cli/commands/setup.ts";
import { action, type Context, type Flags } from "../../cli/context.ts";
import { acknowledge, EXIT, print, progress, result } from "../../cli/output.ts";
import { openInBrowser } from "../../cli/panel-link.ts";

async function list(context: Context): Promise<number> {
  const reply = await context.client.call("mcp.list", here(context));
  const { notices } = await context.client.call("system.status", here(context));
  for (const notice of notices) progress(notice, "yellow");
  const problems = reply.servers.flatMap(({ problem }) => problem ?? []);
  result(context.flags.json, reply, () => {
    if (reply.servers.length) printServers(reply.servers);
    else print("No MCP servers.");
    for (const problem of problems) print(`\n${problem}`);
  });
  return problems.length ? EXIT.failed : EXIT.ok;
}

async function login(context: Context<Flags & { open: boolean }>, name: string): Promise<number> {
  const { client, flags } = context;
  const { url } = await client.call("mcp.login", { ...here(context), name });
  progress(`Sign in to "${name}" at ${url}`, "reset");
  if (flags.open) await openInBrowser(url);
  const reply = await client.call("mcp.wait_login", { name });
  return acknowledge(flags.json, reply, reply.ok, `Signed in to "${name}".`, reply.problem ?? "");
}

async function logout(context: Context, name: string): Promise<number> {
  const reply = await context.client.call("mcp.logout", { ...here(context), name });
  const idle = `You are not signed in to "${name}".`;
  return acknowledge(context.flags.json, reply, reply.ok, `Signed out of "${name}".`, idle);
}

export function addServerCommands(program: Command): void {
  const servers = program
    .command("servers")
    .description("start each MCP server to see if it answers, or sign in to one")
    .action(action(list));
  servers
    .command("login")
    .description("sign in to a remote server in your browser")
    .argument("<name>")
    .option("--no-open", "only print the address")
    .action(action(login));
  servers.command("logout").description("delete a server's tokens").argument("<name>").action(action(logout));
}
