import { resolve } from "node:path";
import type { Command } from "commander";
import { action, type Context } from "../context.ts";
import { progress, result } from "../output.ts";
import { workflowCommand } from "./workflow.ts";

async function save(context: Context, name: string, file: string): Promise<void> {
  const session_key = await context.workSession();
  const saved = await context.client.call("workflow.save", { session_key, name, file: resolve(file) });
  for (const notice of saved.notices) progress(notice, "yellow");
  result(context.flags.json, saved, saved.reference);
}

export function addSaveCommand(program: Command): void {
  workflowCommand(program)
    .command("save")
    .description("check a workflow file, and store it as the next version of a name")
    .argument("<namespace/name>")
    .argument("<file>")
    .action(action(save));
}
