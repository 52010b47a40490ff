import { effortChoices } from "../../../protocol/enums.ts";
import type { Backend } from "../../core/session/backend.ts";
import { listModels, routeFor } from "../models.ts";
import { runLoop } from "./loop.ts";

export const builtinBackend: Backend<"builtin"> = {
  cancelGraceMs: 5000,
  run: runLoop,
  steerable: () => true,

  /** A model is never called just to probe it: that would cost money. */
  async probe({ agent, config, env }) {
    const { route, problem } = routeFor(agent.model, config, env);
    if (!route) return { status: "attention", detail: problem, steerable: true };
    return { status: "ready", detail: `Configured for ${route.id}.`, steerable: true, model: route.id };
  },

  async menus({ config, env }) {
    const models = listModels(config, env).flatMap(({ id, ready }) => (ready ? [{ value: id }] : []));
    return { modes: effortChoices(), models };
  },
};
