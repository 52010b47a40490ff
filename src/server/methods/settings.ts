import { chmodSync, existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { MODEL_ROLES } from "../../../protocol/config.ts";
import type { panelMethods } from "../../../protocol/methods/settings.ts";
import { writeDurably } from "../../../records/home.ts";
import { routeModel } from "../../agents/models.ts";
import { buildSetup } from "../../agents/roster.ts";
import { parseConfig } from "../../config/load.ts";
import { SetupFiles } from "../../config/setup-files.ts";
import { readUserFile } from "../../lib/files.ts";
import { setJsonValue } from "../../lib/json-edit.ts";
import type { Handlers, HostParts } from "../request.ts";
import { promptCommandsOf } from "../slash.ts";

function settingsOf({ services, env }: HostParts) {
  const path = services.home.file("config.json");
  const saved = parseConfig(path, readUserFile(path) ?? "");
  const { config, agents } = services.setup(undefined, env);
  const models = MODEL_ROLES.map((role) => {
    const model = saved.models?.[role] ?? null;
    return { role, model, problem: model && !agents.has(model) ? routeModel(model, config, env).problem : undefined };
  });
  // An agent type runs on the default agent, and the surveyor has no model.
  const able = [...agents.values()].filter(
    ({ name, stateful, enabled, basedOn }) =>
      stateful && enabled !== false && name !== "surveyor" && (name === "general" || !basedOn),
  );
  return { path, default_agent: saved.defaultAgent ?? null, agents: able.map(({ name }) => name), models };
}

/** A link into someone's dotfiles stays a link, and the file keeps its mode. */
function replaceFile(path: string, content: Buffer): void {
  const mode = statSync(path, { throwIfNoEntry: false })?.mode;
  const file = mode ? realpathSync(path) : path;
  writeDurably(file, content);
  if (mode) chmodSync(file, mode);
}

export const panelHandlers: Handlers<keyof typeof panelMethods> = {
  "panel.nonce": (_params, { host }) => ({ nonce: host.nonces.issue() }),

  "commands.list"(_params, request) {
    const own = request.namesSession ? promptCommandsOf(request.host, request.session) : [];
    const all = [...Object.entries(request.host.slashCommands), ...own];
    return { commands: all.map(([name, { usage, summary }]) => ({ name, usage, summary })) };
  },

  "settings.get": (_params, { host }) => settingsOf(host),

  "settings.save"({ default_agent, models = {} }, { host }) {
    const { services, env } = host;
    const before = settingsOf(host);
    const original: Buffer = existsSync(before.path) ? readFileSync(before.path) : Buffer.alloc(0);
    let content = original;
    if (default_agent !== undefined && default_agent !== before.default_agent)
      content = setJsonValue(content, ["defaultAgent"], default_agent);
    for (const { role, model } of before.models) {
      const wanted = models[role];
      if (wanted !== undefined && wanted !== model) content = setJsonValue(content, ["models", role], wanted);
    }
    // A config that the host would refuse is never written.
    const { defaultAgent } = parseConfig(before.path, new TextDecoder().decode(content));
    buildSetup(services.home, { ...services.setup(undefined, env).config, defaultAgent }, env, new SetupFiles(), []);
    if (content !== original) replaceFile(before.path, content);
    return settingsOf(host);
  },
};
