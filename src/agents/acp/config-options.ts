import type { NewSessionResponse, SessionConfigOption } from "@agentclientprotocol/sdk";
import type { Mode } from "../../../protocol/enums.ts";
import type { AgentEnv } from "../../core/session/backend.ts";
import { isWider } from "../../core/state/modes.ts";
import { presetOf } from "../vendors/presets.ts";

/** `models` is from before config options, and some agents still have only that. */
export type Offer = Pick<NewSessionResponse, "modes" | "configOptions"> & {
  models?: { currentModelId: string; availableModels: { modelId: string; name?: string }[] } | null;
};

/** One of an agent's own menus, whichever way it offers it. */
export interface Menu {
  choices: { id: string; name?: string }[];
  current: string;
  /** The request that picks a choice. */
  pick(id: string): { method: string; params: object };
}

function fromConfig(options: SessionConfigOption[] | null | undefined, category: string): Menu | undefined {
  const option = options?.find((each) => each.category === category || each.id === category);
  if (option?.type !== "select") return undefined;
  return {
    choices: option.options
      .flatMap((each) => ("options" in each ? each.options : [each]))
      .map(({ value, name }) => ({ id: value, name })),
    current: option.currentValue,
    pick: (value) => ({ method: "session/set_config_option", params: { configId: option.id, value } }),
  };
}

export function modeMenu({ modes, configOptions }: Offer): Menu | undefined {
  if (!modes) return fromConfig(configOptions, "mode");
  return {
    choices: modes.availableModes.map(({ id, name }) => ({ id, name })),
    current: modes.currentModeId,
    pick: (modeId) => ({ method: "session/set_mode", params: { modeId } }),
  };
}

export function modelMenu({ models, configOptions }: Offer): Menu | undefined {
  const menu = fromConfig(configOptions, "model");
  if (menu || !models) return menu;
  return {
    choices: models.availableModels.map(({ modelId, name }) => ({ id: modelId, name })),
    current: models.currentModelId,
    pick: (modelId) => ({ method: "session/set_model", params: { modelId } }),
  };
}

export const effortMenu = ({ configOptions }: Offer) => fromConfig(configOptions, "thought_level");

/** ACP doesn't say what a mode permits, so without a preset its name has to. */
function guessNeeds(agentMode: string): Mode {
  if (/bypass|yolo|full|danger|^auto$/i.test(agentMode)) return "full";
  return /edit|write/i.test(agentMode) ? "edit" : "read-only";
}

export function isWithin(agentMode: string, { agent, mode }: AgentEnv): boolean {
  const known = presetOf(agent)?.modes;
  return !isWider(
    known ? (Object.hasOwn(known, agentMode) && known[agentMode]) || "full" : guessNeeds(agentMode),
    mode,
  );
}

export function modesWithin(menu: Menu | undefined, agentEnv: AgentEnv): Menu["choices"] {
  return menu?.choices.filter(({ id }) => isWithin(id, agentEnv)) ?? [];
}
