// One small request, which shows that a model can be reached, takes the key and calls tools.
import type { LanguageModelV4CallOptions } from "@ai-sdk/provider";
import type { Config } from "../../../protocol/config.ts";
import type { Environment } from "../../config/environment.ts";
import { fetchFor } from "../../lib/fetch.ts";
import { listModels, type ModelRoute, routeModel } from "../models.ts";
import { diagnose } from "./failures.ts";
import { dialectOf } from "./providers.ts";

/** A local server may have to load the model first. */
const TIMEOUT_SECONDS = 120;
const TOOL = "read_file";

const REQUEST: LanguageModelV4CallOptions = {
  prompt: [{ role: "user", content: [{ type: "text", text: "Read the file notes.txt." }] }],
  tools: [
    {
      type: "function",
      name: TOOL,
      description: "Reads a file.",
      inputSchema: {
        type: "object",
        properties: { path: { type: "string" } },
        required: ["path"],
        additionalProperties: false,
      },
    },
  ],
  // Thinking counts as output.
  maxOutputTokens: 2048,
};

async function problemOf(route: ModelRoute, env: Environment): Promise<string | undefined> {
  const abortSignal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  try {
    const api = await dialectOf(route).connect(route, fetchFor(route.baseUrl, env));
    let called = false;
    for await (const part of (await api.doStream({ ...REQUEST, abortSignal })).stream) {
      if (part.type === "error") throw part.error;
      called ||= part.type === "tool-call" && part.toolName === TOOL;
    }
    return called ? undefined : `${route.id} answered, but did not call the tool that it was given.`;
  } catch (error) {
    return abortSignal.aborted ? `${route.id} gave no answer in ${TIMEOUT_SECONDS} s.` : diagnose(error, route).cause;
  }
}

/** Calls each model that is connected or has a role. */
export function callModels(config: Config, env: Environment) {
  const models = listModels(config, env).filter(({ ready, roles }) => ready || roles.length);
  return Promise.all(
    models.map(async ({ id }) => {
      const start = performance.now();
      const { route, problem: unrouted } = routeModel(id, config, env);
      const problem = route ? await problemOf(route, env) : unrouted;
      return { id, ms: Math.round(performance.now() - start), problem };
    }),
  );
}
