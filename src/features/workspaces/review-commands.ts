import { type Command, InvalidArgumentError } from "commander";
import { plural } from "../../../protocol/format/text.ts";
import type { LineComment } from "../../../protocol/methods/review.ts";
import { action, type Context, type Flags } from "../../cli/context.ts";
import { EXIT, printReply, progress, result } from "../../cli/output.ts";
import { named } from "./commands.ts";

async function subjectOf(context: Context, what: string) {
  const {
    task_ids: [task_id = what],
    session_key,
  } = await named(context, [what]);
  return { task_id, session_key };
}

function withComment(given: string, earlier: LineComment[] = []): LineComment[] {
  const [, path, minus, line, text] = /^(.+?):(-?)([1-9]\d*):\s*(\S.*)$/s.exec(given) ?? [];
  if (!path || !text) throw new InvalidArgumentError('Write FILE:LINE:TEXT, such as "src/a.js:12: Handle null".');
  return [...earlier, { path, line: Number(line), side: minus ? "old" : "new", text }];
}

async function review(context: Context<Flags & { comment?: LineComment[]; all?: boolean }>, what: string) {
  const { client, flags } = context;
  const about = await subjectOf(context, what);
  if (flags.comment) {
    // A follow-up needs this shell's keys.
    await context.shareEnvironment(about.session_key ?? about.task_id);
    const reply = await client.call("review.send", { ...about, comments: flags.comment });
    const how = reply.sent.map(
      ({ task_id, delivery }) => `${delivery === "steer" ? "into the running turn of" : "as the follow-up"} ${task_id}`,
    );
    return result(flags.json, reply, `Sent ${plural(flags.comment.length, "comment")} ${how.join(", and ")}.`);
  }
  const reply = await client.call("review.diff", { ...about, since: !flags.all, max_chars: Number.MAX_SAFE_INTEGER });
  result(flags.json, reply, () => reply.diff && printReply(reply.diff));
  if (flags.json) return;
  if (reply.since)
    progress(
      `${reply.diff ? "This is what" : "Nothing"} has changed since your comments. --all shows the whole change.`,
    );
  else if (!reply.diff) progress("Nothing has changed.");
}

async function keep(context: Context, what: string): Promise<number> {
  const reply = await context.client.call("compete.keep", await subjectOf(context, what));
  const lines = reply.results.map(({ label, detail }) => `${label}: ${detail}`);
  result(context.flags.json, reply, [...lines, `Kept ${what}. To land it: rookery merge ${what}`].join("\n"));
  return reply.ok ? EXIT.ok : EXIT.failed;
}

export function addReviewCommands(program: Command): void {
  program
    .command("review")
    .description("show what a task, an instance or a run changed, or comment on its lines")
    .argument("<what>")
    .option(
      "-c, --comment <file:line:text>",
      "comment on a line (-LINE for a removed one); repeat for more",
      withComment,
    )
    .option("--all", "show the whole change, also after comments")
    .action(action(review));
  program
    .command("keep")
    .description("keep one attempt of /compete, and discard the others")
    .argument("<what>")
    .action(action(keep));
}
