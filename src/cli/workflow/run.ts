import { type Command, InvalidArgumentError, Option } from "commander";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { isRecord } from "../../../protocol/objects.ts";
import { action, Context, startsWork, type WorkFlags } from "../context.ts";
import { insideAgent } from "../host-process.ts";
import { inputOf, paragraphs } from "../input.ts";
import { EXIT, progress, result } from "../output.ts";
import { followUnattended, withOwnHost } from "./ci.ts";
import { type FollowFlags, followRun } from "./follow-run.ts";
import { preview, printSteps, referenceTo } from "./previews.ts";

export interface ArgumentFlags extends WorkFlags {
  args?: unknown;
  var?: Record<string, string>;
}

interface RunFlags extends ArgumentFlags, FollowFlags {
  dryRun?: boolean;
  yes?: boolean;
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError(`It is not JSON: ${messageOf(error)}`);
  }
}

function addVariable(pair: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
  if (name) return { ...earlier, [name]: value };
  throw new InvalidArgumentError("Write it as NAME=VALUE.");
}

export function takesArguments(command: Command): Command {
  return command
    .argument("<workflow>", "a name, or the path of a file")
    .option("--args <json>", "its arguments", parseJson)
    .option("--var <name=value>", "one argument, as text (can be repeated)", addVariable);
}

export function takesFailIf(command: Command): Command {
  return command.option("--fail-if <jsonlogic>", "exit 1 if this holds for the JSON in the result", parseJson);
}

export function argumentsOf({ args, var: variables }: ArgumentFlags): unknown {
  if (!variables) return args;
  if (args === undefined || isRecord(args)) return { ...args, ...variables };
  throw new RookeryError("invalid_params", "--var adds to an object, and --args is none.");
}

/** Gives the confirmation that a run waits for before it starts, and no later one. */
async function confirmStart({ client }: Context, session_key: string, run_id: string): Promise<void> {
  const { questions } = await client.call("approval.pending", { session_key });
  const asked = questions.find(({ work_ids }) => work_ids[0] === run_id);
  if (!asked) return;
  progress(`${asked.question} Yes.`);
  await client.call("clarify.respond", { request_id: asked.request_id, answer: asked.choices[0] ?? "" });
}

/** The shell has taken the quotes off `check="npm test"`, and they say where its value ends. */
const requoted = (word: string) => word.replace(/^(\w+)=([^"\s]*\s[^"]*)$/, '$1="$2"');

async function run(context: Context<RunFlags>, name: string, words: string[]): Promise<number> {
  const { client, flags } = context;
  const { permissions, budget, failIf } = flags;
  const { typed, piped } = await inputOf(words.map((word, i) => (i ? requoted(word) : word)));
  const params = {
    workflow: referenceTo(name),
    // A script reads NAME=VALUE from the end of its input, so that is where the typed words go.
    input: paragraphs(piped, typed) || undefined,
    args: argumentsOf(flags),
    permissions,
  };
  if (failIf !== undefined) await client.call("workflow.test", { condition: failIf });
  if (flags.dryRun) return preview(context, params, printSteps);
  const session_key = await context.workSession();
  const afterSeq = await context.seqNow(session_key);
  const started = await client.call("workflow.run", { ...params, session_key, budget });
  const { run_id } = started;
  for (const notice of started.notices) progress(notice, "yellow");
  const confirms = flags.yes && !insideAgent;
  if (started.status === "queued" && confirms) await confirmStart(context, session_key, run_id);
  if (!flags.background) {
    progress(`${name} (${run_id})`);
    return (flags.ci ? followUnattended : followRun)(context, run_id, afterSeq);
  }
  result(flags.json, started, run_id);
  const state = started.status === "queued" && !confirms ? "It waits for your confirmation" : "It is running";
  if (!flags.json) progress(`${state}. \`rookery workflow wait ${run_id}\` follows it.`);
  return EXIT.ok;
}

export function addRunCommand(workflow: Command): void {
  takesFailIf(startsWork(takesArguments(workflow.command("run"))))
    .description("run a workflow, show its progress and print its result")
    .argument("[input...]", "its text argument, with what is piped in; a last - waits for that")
    .addOption(new Option("--background", "print the run's id and return at once").conflicts(["ci", "failIf"]))
    .option("--dry-run", "show its steps, agents and permissions, and call nothing")
    .option("-y, --yes", "give the confirmation that it asks for before it starts")
    .addOption(
      new Option("--ci", "for a build job: a host of its own, the project trusted, every approval denied").conflicts(
        "session",
      ),
    )
    .action(async function (name: string, words: string[]) {
      const flags = this.optsWithGlobals<RunFlags>();
      if (!flags.ci) return action(run).call(this);
      process.exitCode = await withOwnHost((client) => run(new Context(client, flags), name, words));
    });
}
