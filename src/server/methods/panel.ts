import { existsSync, realpathSync } from "node:fs";
import { applyEdits, modify } from "jsonc-parser";
import { MODEL_ROLES } from "../../../protocol/config.ts";
import type { panelMethods } from "../../../protocol/methods/panel.ts";
import { writeDurably } from "../../../records/home.ts";
import { parseConfig } from "../../agents/config.ts";
import { routeModel } from "../../agents/models.ts";
import { buildSetup } from "../../agents/roster.ts";
import { readUserFile } from "../../core/trust.ts";
import type { Handlers, HostParts } from "../request.ts";
import { slashCommands } from "../slash.ts";

function settingsOf({ services, env }: HostParts) {
  const path = services.home.file("config.json");
  const saved = parseConfig(path, readUserFile(path) ?? "");
  const { config, agents } = services.setup(undefined, env);
  const models = MODEL_ROLES.map((role) => {
    const model = saved.models?.[role] ?? null;
    return { role, model, problem: model ? routeModel(model, config, env).problem : undefined };
  });
  // An agent type runs on the default agent, and the surveyor has no model.
  const able = [...agents.values()].filter(
    ({ name, stateful, enabled, basedOn }) =>
      stateful && enabled !== false && name !== "surveyor" && (name === "general" || !basedOn),
  );
  return { path, default_agent: saved.defaultAgent ?? null, agents: able.map(({ name }) => name), models };
}

/** Changes one value, and leaves the rest of the text as its author wrote it. */
function edit(text: string, path: string[], value: string | null): string {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: !indent.startsWith("\t"), tabSize: indent.length };
  return applyEdits(text, modify(text, path, value ?? undefined, { formattingOptions }));
}

export const panelHandlers: Handlers<keyof typeof panelMethods> = {
  "panel.nonce": (_params, { host }) => ({ nonce: host.nonces.issue() }),

  "commands.list": () => ({
    commands: Object.entries(slashCommands).map(([name, { usage, summary }]) => ({ name, usage, summary })),
  }),

  "settings.get": (_params, { host }) => settingsOf(host),

  "settings.save"({ default_agent, models = {} }, { host }) {
    const { services, env } = host;
    const before = settingsOf(host);
    const original = readUserFile(before.path) ?? "";
    let text = original;
    if (default_agent !== undefined && default_agent !== before.default_agent)
      text = edit(text, ["defaultAgent"], default_agent);
    for (const { role, model } of before.models) {
      const wanted = models[role];
      if (wanted !== undefined && wanted !== model) text = edit(text, ["models", role], wanted);
    }
    // A config that the host would refuse is never written.
    const { defaultAgent } = parseConfig(before.path, text);
    buildSetup(services.home, { ...services.setup(undefined, env).config, defaultAgent }, env, [], []);
    // A link into someone's dotfiles stays a link.
    if (text !== original) writeDurably(existsSync(before.path) ? realpathSync(before.path) : before.path, text);
    return settingsOf(host);
  },
};
