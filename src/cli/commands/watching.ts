import type { Command } from "commander";
import { isRunId, isStuck, sessionIdOf } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import { planText } from "../../../protocol/format/plan.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import type { Result } from "../../../protocol/methods.ts";
import type { TurnRow } from "../../../protocol/views.ts";
import { shownStatus, waitingText } from "../../../protocol/waiting.ts";
import { action, type Context, type Flags, positiveNumber } from "../context.ts";
import { belongsTo, LiveView } from "../live-view.ts";
import { age, paint, plain, print, printJson, printTable, progress, result } from "../output.ts";
import { visibleLine } from "../project.ts";
import { isSessionNotice, watchWaiting } from "../waiting.ts";
import { ps } from "./ps.ts";

type AllFlags = Flags & { all?: boolean };
type LogFlags = Flags & { follow?: boolean; limit?: number };

async function sessions({ client, flags }: Context<AllFlags>, query: string | undefined): Promise<void> {
  let reply: Result<"session.list"> = { sessions: [] };
  for (const workdir of flags.all ? [undefined] : visibleLine())
    if (!reply.sessions.length) reply = await client.call("session.list", { workdir, query });
  result(flags.json, reply, () => {
    const rows = reply.sessions.map((row) => [
      row.id,
      row.running ? "running" : "idle",
      age(row.updated_at * 1000),
      ...(flags.all ? [row.workdir] : []),
      row.title,
    ]);
    if (rows.length) printTable(["SESSION", "STATUS", "AGE", ...(flags.all ? ["DIRECTORY"] : []), "TITLE"], rows);
    else print(flags.all ? "No sessions." : "No sessions in this directory. --all lists the others.");
  });
}

export function printRow(row: Omit<TurnRow, "at_ms">): void {
  const write = (style: Parameters<typeof paint>[0], text: string) =>
    process.stdout.write(`${paint(style, plain(text))}\n`);
  if (row.role === "user" && row.undone) write("yellow", "· undone by a rewind:");
  if (row.role === "user" && row.inherited) write("dim", `· in an earlier instance, on ${row.agent}:`);
  if (row.role === "tool") write("dim", `  ${oneLine(row.content, 160)}`);
  else if (row.wake) write("dim", "· woken by its inbox");
  else if (row.role === "user")
    write("bold", `${row.steer ? `steer (${row.receipt ?? "pending"})` : ""}> ${row.content}`);
  else if (row.content) print(row.content.trimEnd());
  for (const call of row.tool_calls ?? [])
    write("dim", `· ${planText(call.name, call.arguments) ?? `${call.name} ${oneLine(call.arguments, 120)}`}`);
  for (const notice of row.notices ?? []) write("yellow", notice);
  if (row.error) write("red", row.error);
}

interface Log {
  snapshot: { seq: number };
  print(): void;
  sessionId: string;
  /** The task or run. */
  id?: string;
  concerns(event: SessionEvent): boolean;
  /** Undefined for a conversation, which has no end. */
  isEnd?(event: SessionEvent): boolean;
  ended?: boolean;
}

async function runLog({ client }: Context, run_id: string): Promise<Log> {
  const snapshot = await client.call("dag.get", { run_id });
  const { files, terminal_outputs, finalized } = snapshot.run;
  const concerns = ({ payload }: SessionEvent) => "run_id" in payload && payload.run_id === run_id;
  return {
    snapshot,
    sessionId: sessionIdOf(run_id),
    id: run_id,
    ended: finalized,
    concerns,
    isEnd: (event) => event.type === "dag.run_completed",
    print() {
      printTable(
        ["NODE", "AGENT", "STATUS", "TASK", "DETAIL"],
        files.map((file) => [
          file.node,
          file.subagent,
          shownStatus(file),
          file.task_id ?? "",
          file.waiting && !isStuck(file) ? waitingText(file.waiting) : (file.error ?? ""),
        ]),
      );
      for (const { node, text } of terminal_outputs) print(`\n## ${node}\n\n${text}`);
    },
  };
}

/** Following a mistyped name would show nothing for ever. */
async function checkInstance({ client }: Context, session_key: string, name: string): Promise<void> {
  const { instances } = await client.call("subagents.instances", { session_key });
  const names = instances.map(({ agent, handle }) => `${agent}/${handle}`);
  if (!names.includes(name))
    throw new RookeryError("not_found", `This session has no instance ${oneLine(name)}. ${suggest(name, names)}`);
}

async function openLog(context: Context<LogFlags>, what = "host"): Promise<Log> {
  const { client, flags } = context;
  const printMessages = (messages: { text: string }[]) => () => {
    for (const message of messages) printRow({ ...(message as unknown as TurnRow), content: message.text });
  };
  if (what === "host") {
    const snapshot = await client.call("session.resume", {
      session_id: await context.existingSession(),
      limit: flags.limit,
      whole: flags.json,
    });
    return {
      snapshot,
      sessionId: snapshot.session_id,
      print: printMessages(snapshot.messages),
      concerns: ({ payload }) => "turn_id" in payload && !payload.target,
    };
  }
  if (what.includes("/")) {
    const { session_key: sessionId, ...target } = await context.instance(what);
    const snapshot = await client.call("subagents.instance.history", {
      session_key: sessionId,
      ...target,
      limit: flags.limit,
      whole: flags.json,
    });
    if (!snapshot.turns.length) await checkInstance(context, sessionId, `${target.agent}/${target.handle}`);
    const concerns = ({ payload }: SessionEvent) =>
      "target" in payload && payload.target?.agent === target.agent && payload.target.handle === target.handle;
    return {
      snapshot,
      sessionId,
      concerns,
      print: () => (snapshot.turns.length ? snapshot.turns.forEach(printRow) : progress(`${what} has had no turns.`)),
    };
  }
  const id = await context.fullId(what);
  if (isRunId(id)) return runLog(context, id);
  const snapshot = await client.call("subagent.context", { id, whole: flags.json });
  return {
    snapshot,
    sessionId: sessionIdOf(id),
    id,
    print: printMessages(snapshot.messages),
    ended: snapshot.status !== "run" && snapshot.status !== "queued",
    concerns: (event) => belongsTo(event, id),
    isEnd: ({ type }) => type === "task.ended",
  };
}

async function logs(context: Context<LogFlags>, what: string | undefined): Promise<void> {
  const { client, flags } = context;
  const log = await openLog(context, what);
  result(flags.json, log.snapshot, log.print);
  if (!flags.follow || log.ended) return;
  const view = new LiveView(true);
  const stopWatching = log.id ? watchWaiting(client, { id: log.id }, (text) => view.waiting(text)) : undefined;
  await new Promise<void>((resolve, reject) => {
    const show = (event: SessionEvent) => {
      if (!log.concerns(event) && !isSessionNotice(event)) return;
      if (flags.json) printJson(event);
      else if (event.type === "message.start") print(`> ${event.payload.content}`);
      else if (event.type === "dag.node_updated") print(`${event.payload.node}: ${event.payload.status}`);
      else view.show(event);
      if (event.type === "error" && !flags.json) view.note(event.payload.detail, "red");
      if (log.isEnd?.(event)) resolve();
    };
    client.subscribe(log.sessionId, show, { afterSeq: log.snapshot.seq }).catch(reject);
  }).finally(stopWatching);
}

export function addWatchingCommands(program: Command): void {
  program
    .command("ps")
    .description("show the session's instances, tasks and runs, and what waits for you")
    .option("--all", "older ones too")
    .action(action(ps));
  program
    .command("logs")
    .description("show a transcript")
    .argument("[what]", "a task, a run or AGENT/HANDLE (default: the main conversation)")
    .option("-f, --follow", "keep showing what happens")
    .option("--limit <rows>", "only the latest rows", positiveNumber)
    .action(action(logs));
  program
    .command("sessions")
    .description("list this directory's sessions")
    .argument("[query]")
    .option("--all", "of all directories")
    .action(action(sessions));
}
