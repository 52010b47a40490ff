import { readFileSync, statSync } from "node:fs";
import { RookeryError } from "../../../protocol/errors.ts";
import type { Context } from "../context.ts";
import { textOf } from "../input.ts";
import { progress, result } from "../output.ts";

export async function replan({ client, flags }: Context, task_id: string, words: string[]): Promise<void> {
  const [file, ...more] = words;
  if (!file || more.length)
    throw new RookeryError("invalid_params", "replan takes one file of new nodes, or - for standard input.");
  if (file !== "-" && !statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new RookeryError("not_found", `There is no file ${file}.`);
  // The decoder drops a BOM.
  const plan = file === "-" ? await textOf(words) : new TextDecoder().decode(readFileSync(file));
  const started = await client.call("workflow.replan", { task_id, plan, file: file === "-" ? undefined : file });
  for (const notice of started.notices) progress(notice, "yellow");
  result(flags.json, started, started.run_id);
  if (!flags.json) progress(`The old run is stopped. \`rookery workflow wait ${started.run_id}\` follows the new one.`);
}
