// Ways to look at a workflow that run nothing.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { oneLine, plural } from "../../../protocol/format/text.ts";
import type { Params, Result } from "../../../protocol/methods.ts";
import type { Context } from "../context.ts";
import { EXIT, print, printTable, progress, result } from "../output.ts";

type Preview = Result<"workflow.validate">;

/** A path is the shell's, and the session may be another directory's. */
export function referenceTo(workflow: string): string {
  return /\.\w+$/.test(workflow) && existsSync(workflow) ? resolve(workflow) : workflow;
}

export async function preview(
  context: Context,
  params: Params<"workflow.validate">,
  show: (preview: Preview) => void,
): Promise<number> {
  const reply = await context.client.call("workflow.validate", { ...params, session_key: await context.workSession() });
  result(context.flags.json, reply, () => {
    for (const notice of [...reply.notices, ...(reply.gaps ?? [])]) progress(notice, "yellow");
    for (const error of reply.errors) progress(error, "red");
    if (!reply.errors.length) show(reply);
  });
  return reply.errors.length ? EXIT.refused : EXIT.ok;
}

export function sayValid({ name, nodes }: Preview): void {
  print(`${name} is valid${nodes.length ? `: ${plural(nodes.length, "step")}` : ""}.`);
}

export function printSteps({ name, nodes }: Preview): void {
  const rows = nodes.map((node) => [node.id, node.agent, node.permissions, node.depends_on.join(", ")]);
  if (rows.length) printTable(["STEP", "AGENT", "PERMISSIONS", "NEEDS"], rows);
  else print(`${name} decides on its steps as it runs.`);
  progress("Nothing was run.");
}

/** Ids are numbered and labels escaped, since `end`, `--` and quotes mean something to Mermaid. */
export function mermaid({ name = "", nodes }: Preview): string {
  const label = (text: string) => oneLine(text).replace(/[#"<>&`]/g, (char) => `#${char.charCodeAt(0)};`);
  const numbers = new Map(nodes.map(({ id }, i) => [id, i]));
  const boxes = nodes.map(({ id, agent }, i) => `  n${i}["${label(id)}<br/>${label(agent)}"]`);
  const edges = nodes.flatMap(({ depends_on }, i) => depends_on.map((id) => `  n${numbers.get(id)} --> n${i}`));
  return ["flowchart TD", ...(boxes.length ? boxes : [`  n0["${label(name)}"]`]), ...edges].join("\n");
}
