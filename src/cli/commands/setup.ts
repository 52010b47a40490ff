import { resolve } from "node:path";
import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import type { PresetName } from "../../../protocol/config.ts";
import { needsFixing } from "../../../protocol/enums.ts";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { plural } from "../../../protocol/format/text.ts";
import type { Result } from "../../../protocol/methods.ts";
import { VERSION } from "../../../protocol/version.ts";
import type { RosterRow } from "../../../protocol/views.ts";
import { action, type Context, environment, type Flags } from "../context.ts";
import { acknowledge, EXIT, print, printTable, progress, result } from "../output.ts";
import { newWorkdir } from "../project.ts";
import { sandboxText } from "../sandbox-status.ts";
import { sizesText } from "./gc.ts";

export const here = ({ flags }: Context) => ({
  session_key: flags.session,
  workdir: newWorkdir(),
  env: environment(),
});

function printRoster(rows: RosterRow[]): void {
  const traits = (row: RosterRow) =>
    [
      row.default && "default",
      row.steerable && "steerable",
      !row.stateful && "stateless",
      !row.confined && "unconfined",
    ]
      .filter(Boolean)
      .join(", ");
  printTable(
    ["AGENT", "KIND", "STATUS", "TRAITS", "ABOUT"],
    rows.map((row) => [
      row.name,
      row.kind,
      row.enabled ? row.probe_status : "disabled",
      traits(row),
      row.model ?? row.description,
    ]),
  );
  printDetails(rows.filter((row) => needsFixing(row) || row.notes));
}

export function printServers(servers: Result<"mcp.list">["servers"]): void {
  printTable(
    ["MCP SERVER", "STATUS", "TOOLS"],
    servers.map(({ name, status, tools }) => [name, status, String(tools ?? "")]),
  );
}

function printDetails(rows: RosterRow[]): void {
  for (const [detail, same] of Map.groupBy(rows, (row) => row.probe_detail))
    print(`\n${same.map(({ name }) => name).join(", ")}: ${detail}`);
}

async function agents(context: Context<Flags & { probe?: boolean }>): Promise<void> {
  const { client, flags } = context;
  const reply = await client.call(flags.probe ? "subagents.probe" : "subagents.list", here(context));
  result(flags.json, reply, () => printRoster(reply.rows));
}

async function models(context: Context): Promise<void> {
  const reply = await context.client.call("models.list", here(context));
  const rows = reply.models.map(({ id, ready, roles }) => [id, ready ? "ready" : "not connected", roles.join(", ")]);
  const none = "No model is connected. `rookery doctor` says how to connect one.";
  result(context.flags.json, reply, rows.length ? () => printTable(["MODEL", "STATUS", "ROLES"], rows) : none);
}

async function add(context: Context, name: string): Promise<void> {
  const { client, flags } = context;
  progress(`Installing "${name}" with npm. That can take a minute.`);
  const installed = await client.call("subagents.install", { agent: name as PresetName, env: environment() });
  const row = (await client.call("subagents.probe", here(context))).rows.find((each) => each.name === name);
  const next =
    row?.probe_status === "ready" ? `Try: rookery spawn ${name} "Say what this project is"` : row?.probe_detail;
  result(flags.json, { ...installed, row }, `Installed ${installed.package} in ${installed.directory}.\n${next}`);
}

async function resume({ client, flags }: Context, agent: string): Promise<number> {
  const reply = await client.call("subagents.resume", { session_id: flags.session, agent });
  const idle = `Nothing waits for the quota of "${agent}".`;
  return acknowledge(flags.json, reply, reply.resumed, `The work of "${agent}" goes on.`, idle);
}

async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY)
    throw new RookeryError(
      "invalid_params",
      "Nothing was trusted: there is no terminal to ask on. Read the files, then add --yes.",
    );
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  return /^y(es)?$/i.test((await terminal.question(question).finally(() => terminal.close())).trim());
}

async function trust({ client, flags }: Context<Flags & { yes?: boolean }>, directory: string): Promise<number> {
  const { files } = await client.call("trust.list", { workdir: resolve(directory) });
  const fresh = files.filter((file) => !file.trusted);
  for (const { path, content } of fresh) {
    progress(`── ${path}`, "bold");
    progress(content.trimEnd(), "reset");
  }
  if (fresh.length && !flags.yes && !(await confirm("These can run programs as you. Trust them as they stand? [y/N] ")))
    return EXIT.failed;
  await client.call("trust.accept", { files: fresh.map(({ path, sha256 }) => ({ path, sha256 })) });
  const nothing = files.length
    ? "All of this project's files are already trusted."
    : "This project has no files to trust.";
  result(
    flags.json,
    { trusted: fresh.map(({ path }) => path) },
    fresh.length ? `Trusted ${plural(fresh.length, "file")}.` : nothing,
  );
  return EXIT.ok;
}

async function callModels(context: Context, problems: Set<string>) {
  progress("Calling each model.");
  const { models } = await context.client.call("models.call", here(context));
  for (const { problem } of models) if (problem) problems.add(problem);
  if (!models.length) problems.add("No model is connected, so none was called.");
  return models;
}

async function doctor(context: Context<Flags & { call?: boolean }>): Promise<number> {
  const { client, flags } = context;
  const status = await client.call("system.status", here(context));
  const { server_version } = await client.call("system.version");
  const problems = new Set(status.notices);
  const { rows } = await client.call("subagents.probe", here(context)).catch((error) => {
    problems.add(messageOf(error));
    return { rows: [] };
  });
  const { files } = rows.length ? await client.call("setup.files", here(context)) : { files: [] };
  const models = flags.call && rows.length ? await callModels(context, problems) : undefined;
  const sandbox = await client.call("sandbox.status", here(context)).catch((error) => ({ problem: messageOf(error) }));
  const servers = rows.length ? (await client.call("mcp.list", here(context))).servers : [];
  for (const { problem } of servers) if (problem) problems.add(problem);
  const report = {
    version: VERSION,
    node: process.version,
    host: { ...status, version: server_version },
    sizes: await client.call("storage.sizes"),
    agents: rows,
    servers,
    sandbox,
    files,
    models,
    problems: [...problems],
  };
  result(flags.json, report, () => {
    print(
      `Rookery ${VERSION} on Node ${process.version}\nHost ${server_version}, pid ${status.pid}, home ${status.home}\n${sizesText(report.sizes)}\n`,
    );
    if (rows.length) printRoster(rows);
    // An external agent's detail says which account pays.
    printDetails(rows.filter((row) => row.kind === "acp" && row.probe_status === "ready"));
    print(`\n${sandboxText(sandbox.problem, rows)}`);
    if (servers.length) {
      print("");
      printServers(servers);
    }
    if (files.length) print("");
    for (const { path, kind, status, detail } of files) print(`${status.padEnd(8)}${kind.padEnd(13)}${detail ?? path}`);
    if (models?.length) {
      print("");
      printTable(
        ["MODEL", "RESULT", "TIME"],
        models.map(({ id, ms, problem }) => [
          id,
          problem ? "failed" : "called the tool",
          `${(ms / 1000).toFixed(1)} s`,
        ]),
      );
    }
    for (const problem of problems) print(`\n${problem}`);
  });
  return problems.size || rows.some((row) => needsFixing(row) && row.kind !== "builtin") ? EXIT.failed : EXIT.ok;
}

export function addSetupCommands(program: Command): void {
  const roster = program
    .command("agents")
    .description("show the roster, or add a vendor's agent to it")
    .option("--probe", "start each agent to see if it answers")
    .action(action(agents));
  roster
    .command("add")
    .description("install a vendor's agent, or its ACP adapter, into the home")
    .argument("<name>", "claude, codex, gemini, opencode or qwen")
    .action(action(add));
  roster
    .command("resume")
    .description("let work go on that waits for an agent's quota")
    .argument("<name>")
    .action(action(resume));
  program.command("models").description("list the models at hand, and their roles").action(action(models));
  program
    .command("trust")
    .description("let a project's own config, agents and workflows take effect")
    .argument("[directory]", "", ".")
    .option("-y, --yes", "don't ask")
    .action(action(trust));
  program
    .command("doctor")
    .description("check the host, the set-up files and each agent")
    .option("--call", "also send each model one small request with a tool")
    .action(action(doctor));
}
