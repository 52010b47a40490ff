import type { Command } from "commander";
import { RookeryError } from "../../../protocol/errors.ts";
import { action, type Context, type Flags } from "../context.ts";
import { acknowledge, result } from "../output.ts";

type MenuContext = Context<Flags & { clear?: boolean }>;

async function addressOf(context: Context, instance: string) {
  return context.instance(instance);
}

function menu(choices: { id: string; name?: string }[], chosen: string | null): string {
  const all = chosen && !choices.some(({ id }) => id === chosen) ? [...choices, { id: chosen }] : choices;
  const lines = all.map(
    ({ id, name }) => `${id === chosen ? "*" : " "} ${id}${name && name !== id ? ` (${name})` : ""}`,
  );
  if (!chosen) lines.push(lines.length ? "None is set, so the agent's default holds." : "Its agent offers no choice.");
  return lines.join("\n");
}

async function setMode(context: MenuContext, instance: string, mode: string | undefined): Promise<void> {
  const { clear, json } = context.flags;
  const address = await addressOf(context, instance);
  const reply = await context.client.call("subagents.instance.set_mode", { ...address, mode, clear });
  result(json, reply, menu(reply.availableModes, reply.mode ?? reply.inherited));
}

async function setModel(context: MenuContext, instance: string, model: string | undefined): Promise<void> {
  const { clear, json } = context.flags;
  const address = await addressOf(context, instance);
  const reply = await context.client.call("subagents.instance.set_model", { ...address, model, clear });
  const choices = reply.availableModels.map(({ value, name }) => ({ id: value, name }));
  result(json, reply, menu(choices, reply.model));
}

async function forget(context: Context, instance: string): Promise<number> {
  if (instance === "host")
    throw new RookeryError("invalid_params", "The main conversation can't be forgotten. `chat --new` starts another.");
  const reply = await context.client.call("subagents.instance.forget", await addressOf(context, instance));
  const missing = `There is no instance ${instance}.`;
  return acknowledge(context.flags.json, reply, reply.removed, "Forgotten. Its records stay.", missing);
}

export function addInstanceCommands(program: Command): void {
  const instance = program.command("instance").description("change or forget an instance");
  const named = (name: string, description: string) =>
    instance.command(name).description(description).argument("<agent/handle>");
  for (const [setting, set] of Object.entries({ mode: setMode, model: setModel })) {
    named(setting, `list its agent's ${setting}s, or pick one for its next turns`)
      .argument(`[${setting}]`)
      .option("--clear", "go back to the default")
      .action(action(set));
  }
  named("forget", "cancel its work and drop its name").action(action(forget));
}
