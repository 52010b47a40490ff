import { resolve } from "node:path";
import { Argument, type Command } from "commander";
import { isRunId, STEER_REPLIES } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { plural } from "../../../protocol/format/text.ts";
import { literalTask } from "../../../protocol/literal-task.ts";
import { parseTarget } from "../../../protocol/target.ts";
import { action, type Context, type Flags, positiveNumber, startsWork, type WorkFlags } from "../context.ts";
import { finishTask } from "../follow.ts";
import { textOf } from "../input.ts";
import { acknowledge, EXIT, progress, result } from "../output.ts";
import { describe, howToAnswer, type Question } from "../questions.ts";
import { replan } from "../workflow/replan.ts";

interface SpawnFlags extends WorkFlags {
  instance?: string;
  model?: string;
  timeout?: number;
  worktree?: boolean;
  from?: string;
  pool?: string;
}

interface SendFlags extends WorkFlags {
  queue?: boolean;
  attach?: string[];
}

interface ApproveFlags extends Flags {
  always?: boolean;
  project?: boolean;
  deny?: boolean;
  stop?: boolean;
  feedback?: string;
}

const PIPED = "what is piped in is appended; a last - waits for it";
const BACKGROUND = ["--background", "print the task's id and return at once"] as const;

/** For commands that are run in a loop over ids, whose standard input is the rest of the list. */
const ONLY_DASH = { readsUnasked: false };

async function spawn(context: Context<SpawnFlags>, subagent: string, words: string[]): Promise<number> {
  const { permissions, budget, instance, model, timeout, pool } = context.flags;
  const task = literalTask(await textOf(words));
  const session_key = await context.workSession();
  const afterSeq = await context.seqNow(session_key);
  const started = await context.client.call("tools.spawn", {
    session_key,
    subagent,
    ...task,
    permissions,
    budget,
    instance,
    model,
    timeout,
    pool,
    isolation: context.flags.worktree ? "worktree" : undefined,
    from: context.flags.from,
  });
  const name = started.handle ? `${started.agent}/${started.handle}` : started.agent;
  for (const notice of started.notices ?? []) progress(notice, "yellow");
  if (!context.flags.background) progress(`${name} (${started.task_id})`);
  return finishTask(context, started, afterSeq, name);
}

async function send(context: Context<SendFlags>, to: string, words: string[]): Promise<number> {
  const { permissions, budget, queue, attach } = context.flags;
  const [target, content] = [parseTarget(to), await textOf(words)];
  const session_key = await context.workSession();
  const afterSeq = await context.seqNow(session_key);
  const params = { session_key, target, content, permissions, budget, media: attach?.map((path) => resolve(path)) };
  const started = await context.client
    .call("turn.send", { ...params, busy: queue ? "queue" : undefined })
    .catch((error) => {
      if (error.kind !== "turn_in_progress") throw error;
      throw new RookeryError(error.kind, `${to} is in a turn. Use \`rookery steer\`, or add --queue.`);
    });
  if (started.new_instance) progress(`${to} is a new instance, with no earlier conversation.`);
  return finishTask(context, started, afterSeq, to);
}

async function steer(context: Context, to: string, words: string[]): Promise<number> {
  const params = { ...(await context.instance(to)), text: await textOf(words) };
  const reply = await context.client.call("subagents.instance.steer", params);
  result(context.flags.json, reply, `${reply.status}: ${STEER_REPLIES[reply.status]}`);
  return { injected: EXIT.ok, no_turn: EXIT.noTurn, unsupported: EXIT.unsupported }[reply.status];
}

async function cancel(context: Context<Flags & { all?: boolean }>, what: string | undefined): Promise<number> {
  const { client, flags } = context;
  if (!what === !flags.all)
    throw new RookeryError("invalid_params", "Name a task, a run, an AGENT/HANDLE or `host`; or give --all.");
  if (!what) {
    const reply = await client.call("subagent.cancel_session", { session_key: await context.existingSession() });
    result(flags.json, reply, `Cancelled ${plural(reply.cancelled, "task")}.`);
    return EXIT.ok;
  }
  const isInstance = /\/|^host$/.test(what);
  let reply = isInstance
    ? await client.call("subagent.cancel_instance", await context.instance(what))
    : await client.call("subagent.interrupt", {
        subagent_id: await context.fullId(what).catch((error) => {
          if (error.kind === "not_found") return context.questionId(what);
          throw error;
        }),
      });
  if (!reply.found) {
    // Its work has ended, but its change may be in a check. A name that means nothing is answered below.
    const task_id = isInstance ? what : await context.fullId(what);
    const session_key = isInstance ? await context.existingSession() : undefined;
    reply = { ...reply, ...(await client.call("worktree.cancel", { session_key, task_id }).catch(() => undefined)) };
  }
  return acknowledge(flags.json, reply, reply.found, "Cancelled.", `Nothing is running as ${what}.`);
}

function listQuestions({ flags }: Context, questions: Question[]): number {
  const text = questions.map((each) => `${describe(each)}\n${howToAnswer(each)}`).join("\n\n") || "Nothing waits.";
  result(flags.json, questions, text);
  return EXIT.ok;
}

function answered({ flags }: Context, reply: { ok: boolean }, done: string): number {
  return acknowledge(flags.json, reply, reply.ok, done, "That is no longer open: it was answered, or its turn ended.");
}

async function approve(context: Context<ApproveFlags>, id: string | undefined): Promise<number> {
  const { client, flags } = context;
  const allow = flags.project ? "allow_project" : flags.always ? "allow_session" : "allow";
  const choice = flags.stop ? "deny_stop" : flags.deny ? "deny" : allow;
  if (!id)
    return listQuestions(context, (await client.call("approval.pending", { session_id: flags.session })).requests);
  const reply = await client.call("approval.respond", {
    approval_id: await context.questionId(id),
    choice,
    feedback: flags.feedback,
  });
  return answered(context, reply, choice.startsWith("allow") ? "Allowed." : "Denied.");
}

async function answer(context: Context, id: string | undefined, words: string[]): Promise<number> {
  const { client, flags } = context;
  const { questions } = await client.call("approval.pending", { session_id: flags.session });
  if (!id) return listQuestions(context, questions);
  const [request_id, typed] = [await context.questionId(id), await textOf(words, ONLY_DASH)];
  if (!typed) throw new RookeryError("invalid_params", "Give the answer after the id.");
  const picked = /^\d+$/.test(typed)
    ? questions.find((open) => open.request_id === request_id)?.choices[Number(typed) - 1]
    : undefined;
  return answered(context, await client.call("clarify.respond", { request_id, answer: picked ?? typed }), "Answered.");
}

async function decide(
  context: Context<Flags & { to?: string }>,
  given: string,
  decision: "retry" | "continue" | "abandon" | "replan",
  words: string[],
): Promise<void> {
  const { client, flags } = context;
  const id = await context.fullId(given);
  if (flags.to && (isRunId(id) || decision === "replan"))
    throw new RookeryError("invalid_params", "--to hands over one task. Give a task's id, and continue or retry.");
  await context.shareEnvironment(id);
  if (decision === "replan") return replan(context, id, words);
  const reply = isRunId(id)
    ? await client.call(decision === "abandon" ? "workflow.stop" : "workflow.resume", { run_id: id })
    : await client.call("task.resolve", {
        task_id: id,
        decision,
        agent: flags.to,
        message: (await textOf(words, ONLY_DASH)) || undefined,
      });
  result(
    flags.json,
    reply,
    decision === "abandon" ? "Abandoned." : `It goes on. \`rookery logs -f ${id}\` follows it.`,
  );
}

export function addWorkCommands(program: Command): void {
  startsWork(program.command("spawn"))
    .description("give an agent one task, and print its result")
    .argument("<agent>")
    .argument("<task...>", PIPED)
    .option("--instance <handle>", "name the conversation, or go on with one")
    .option("--model <name>", "the model to use")
    .option("--timeout <seconds>", "stop it after this much work", positiveNumber)
    .option("--pool <name>", "run it on a worker of this pool")
    .option("--worktree", "work on a git branch of its own, for `rookery merge` to bring back")
    .option("--from <ref>", "work in a worktree that starts from this branch, tag or commit")
    .option(...BACKGROUND)
    .action(action(spawn));
  startsWork(program.command("send"))
    .description("send an instance a turn, and print its reply")
    .argument("<agent/handle>", "a new handle makes a new instance")
    .argument("<text...>", PIPED)
    .option("--queue", "if it is busy, wait for its turn to end")
    .option("--attach <file>", "send a file along (can be repeated)", (file, files: string[] = []) => [...files, file])
    .option(...BACKGROUND)
    .action(action(send));
  program
    .command("steer")
    .description("correct a running turn")
    .argument("<agent/handle>", "or host")
    .argument("<text...>", PIPED)
    .action(action(steer));
  program
    .command("cancel")
    .description("cancel work, and all that it started")
    .argument("[what]", "a task, a run, AGENT/HANDLE or host")
    .option("--all", "all delegated work of the session")
    .action(action(cancel));
  program
    .command("approve")
    .description("allow or deny an action; without an id, list those that wait")
    .argument("[id]")
    .option("--always", "allow what the request names for the rest of the session")
    .option("--project", "allow it always, in every session of this working directory")
    .option("--deny", "refuse it")
    .option("--stop", "refuse it, and cancel the task")
    .option("--feedback <text>", "tell the agent why")
    .action(action(approve));
  program
    .command("answer")
    .description("answer a question; without an id, list those that wait")
    .argument("[id]")
    .argument("[answer...]")
    .action(action(answer));
  program
    .command("resolve")
    .description("decide on an interrupted task or run, or an exception")
    .argument("<id>")
    .addArgument(new Argument("<decision>").choices(["retry", "continue", "abandon", "replan"]))
    .argument("[message...]", "something more to tell the agent; for replan, a file of new nodes, or -")
    .option("--to <agent>", "hand the task over to this agent, also while it waits for a quota")
    .action(action(decide));
}
