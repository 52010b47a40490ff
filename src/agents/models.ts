// Which model a name means, and how to reach it. No SDK is loaded here.
import { type Config, MODEL_ROLES, type ProviderConfig } from "../../protocol/config.ts";
import { suggest } from "../../protocol/format/text.ts";
import { entryOf } from "../../protocol/objects.ts";
import type { Environment } from "../config/environment.ts";
import { HOW_TO_CONNECT } from "../core/session/services.ts";

type Api = NonNullable<ProviderConfig["api"]>;

interface KnownProvider {
  api: Api;
  baseUrl: string;
  /** Holds another address for it. The vendors' own tools leave the API's version off that. */
  baseUrlEnv?: string;
  keyEnvs: string[];
  defaultModel?: string;
  /** Bare model names that can only be this provider's. */
  family?: RegExp;
  /** For a model that neither the catalogue nor its server gives one for. */
  contextWindow?: number;
}

const KNOWN: Record<string, KnownProvider> = {
  anthropic: {
    api: "anthropic",
    baseUrl: "https://api.anthropic.com/v1",
    baseUrlEnv: "ANTHROPIC_BASE_URL",
    keyEnvs: ["ANTHROPIC_API_KEY"],
    defaultModel: "claude-sonnet-5-5",
    family: /^claude-/,
    contextWindow: 200_000,
  },
  openai: {
    api: "openai",
    baseUrl: "https://api.openai.com/v1",
    baseUrlEnv: "OPENAI_BASE_URL",
    keyEnvs: ["OPENAI_API_KEY"],
    defaultModel: "gpt-5.5",
    family: /^(gpt-|o\d)/,
  },
  google: {
    api: "google",
    baseUrl: "https://generativelanguage.googleapis.com/v1beta",
    baseUrlEnv: "GOOGLE_GEMINI_BASE_URL",
    keyEnvs: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"],
    defaultModel: "gemini-flash-latest",
    family: /^gemini-/,
    contextWindow: 1_000_000,
  },
  openrouter: {
    api: "openai-compatible",
    baseUrl: "https://openrouter.ai/api/v1",
    keyEnvs: ["OPENROUTER_API_KEY"],
    defaultModel: "openrouter/auto",
  },
  ollama: { api: "openai-compatible", baseUrl: "http://127.0.0.1:11434/v1", keyEnvs: [], contextWindow: 4096 },
};

const DEFAULT_CONTEXT_WINDOW = 128_000;

export interface ModelRoute {
  /** `provider/model` */
  id: string;
  provider: string;
  model: string;
  api: Api;
  baseUrl: string;
  apiKey: string | undefined;
  /** The provider, if it is a known one that charges for its models. */
  vendor: string | undefined;
  /** A guess until a `Meter` has looked it up, unless the config sets it. */
  contextWindow: number;
  windowIsSet: boolean;
}

export type Routed = { route: ModelRoute; problem?: undefined } | { route?: undefined; problem: string };

function withVersion(url: string, usual: string | undefined): string {
  const bare = url.replace(/\/+$/, "");
  const version = usual?.match(/\/v\d\w*$/)?.[0] ?? "";
  const isRoot = URL.canParse(bare) && new URL(bare).pathname === "/";
  return isRoot ? bare + version : bare;
}

export function routeModel(name: string, config: Config, env: Environment): Routed {
  const role = MODEL_ROLES.find((each) => each === name);
  const chosen = (role && (config.models?.[role] ?? defaultModel(config, env))) ?? name;
  const meant = entryOf(config.models?.aliases, chosen) ?? chosen;
  const family = Object.keys(KNOWN).find((each) => KNOWN[each]?.family?.test(meant));
  const id = family && !meant.includes("/") ? `${family}/${meant}` : meant;
  const [, provider = "", model = ""] = /^([^/]+)\/(.+)$/.exec(id) ?? [];
  const entry = entryOf(config.providers, provider);
  const known = entryOf(KNOWN, provider);
  if (!entry && !known) {
    const providers = new Set([...Object.keys(config.providers ?? {}), ...Object.keys(KNOWN)]);
    return {
      problem: `The model "${name}" is not PROVIDER/MODEL with a known provider. ${suggest(provider, providers)}`,
    };
  }
  const api = entry?.api ?? known?.api ?? "openai-compatible";
  const usual = known ?? entryOf(KNOWN, api);
  const baseUrl = entry?.baseUrl ?? (env[known?.baseUrlEnv ?? ""] || usual?.baseUrl);
  if (!baseUrl) return { problem: `providers.${provider} needs a baseUrl.` };
  const keyEnvs = entry?.apiKeyEnv ? [entry.apiKeyEnv] : (known?.keyEnvs ?? []);
  const apiKey = keyEnvs.map((variable) => env[variable]).find(Boolean);
  if (!apiKey && keyEnvs.length && (entry?.apiKeyEnv || !entry?.baseUrl))
    return { problem: `The model "${id}" needs ${keyEnvs[0]} to be set.` };
  const route: ModelRoute = {
    id,
    provider,
    model,
    api,
    baseUrl: withVersion(baseUrl, usual?.baseUrl),
    apiKey,
    vendor: known?.keyEnvs.length ? provider : undefined,
    contextWindow: entry?.contextWindow ?? usual?.contextWindow ?? DEFAULT_CONTEXT_WINDOW,
    windowIsSet: entry?.contextWindow !== undefined,
  };
  return { route };
}

function modelsWithKeys(config: Config, env: Environment): string[] {
  return Object.entries(KNOWN).flatMap(([provider, { defaultModel, keyEnvs }]) => {
    const keys = [config.providers?.[provider]?.apiKeyEnv ?? keyEnvs].flat();
    return defaultModel && keys.some((variable) => env[variable]) ? [`${provider}/${defaultModel}`] : [];
  });
}

function defaultModel(config: Config, env: Environment): string | undefined {
  return config.models?.default ?? modelsWithKeys(config, env)[0];
}

/** The model of a builtin agent: its own, or else the default. */
export function routeFor(model: string | undefined, config: Config, env: Environment): Routed {
  const name = model ?? defaultModel(config, env);
  return name ? routeModel(name, config, env) : { problem: `No model is connected. ${HOW_TO_CONNECT}` };
}

export function listModels(config: Config, env: Environment) {
  const idOf = (name: string) => routeModel(name, config, env).route?.id ?? name;
  const fallback = defaultModel(config, env);
  const roles = MODEL_ROLES.map((role) => ({
    role,
    model: config.models?.[role] ?? (role === "judge" ? undefined : fallback),
  }));
  const names = [
    ...roles.map(({ model }) => model),
    ...(config.agents ?? []).map((entry) => (entry.kind === "builtin" ? entry.model : undefined)),
    ...Object.values(config.models?.aliases ?? {}),
    ...Object.keys(config.models?.prices ?? {}),
    ...modelsWithKeys(config, env),
  ];
  return [...new Set(names.flatMap((name) => (name ? [idOf(name)] : [])))].map((id) => ({
    id,
    provider: id.split("/", 1).join(""),
    ready: !routeModel(id, config, env).problem,
    roles: roles.flatMap(({ role, model }) => (model && idOf(model) === id ? [role] : [])),
  }));
}
