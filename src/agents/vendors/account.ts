// Decides which credentials a vendor's agent gets, and so whose account pays for its work.
import { join } from "node:path";
import { parse } from "jsonc-parser";
import type { Environment } from "../../config/environment.ts";
import type { AgentEnv } from "../../core/session/backend.ts";
import { readUserFile } from "../../lib/files.ts";
import type { Preset } from "./preset.ts";

export const AWS_SECRETS = [
  "AWS_ACCESS_KEY_ID",
  "AWS_SECRET_ACCESS_KEY",
  "AWS_SESSION_TOKEN",
  "AWS_BEARER_TOKEN_BEDROCK",
  "AWS_SHARED_CREDENTIALS_FILE",
  "AWS_WEB_IDENTITY_TOKEN_FILE",
  "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
  "AWS_CONTAINER_CREDENTIALS_FULL_URI",
  "AWS_CONTAINER_AUTHORIZATION_TOKEN",
  "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
];

export const isOn = (value: unknown) => /^(1|true|yes|on)$/i.test(String(value));

/** The text of one of an agent's own files. A file that can't be read is for the agent to report. */
export function readOwnFile(...path: string[]): string {
  try {
    return readUserFile(join(...path)) ?? "";
  } catch {
    return "";
  }
}

export const readOwnJson = (...path: string[]) => parse(readOwnFile(...path));

/** The secrets that an agent gets by default. A key would override a login, so it is passed only without one. */
export function defaultSecrets(preset: Preset, env: Environment): string[] {
  const cloud = preset.cloud?.(env);
  const withheld = preset.apiKeys.some((name) => env[name]) && (cloud || preset.isLoggedIn(env));
  return [...(preset.passEnv ?? []), ...(cloud?.secrets ?? []), ...(withheld ? [] : preset.apiKeys)];
}

/** What an agent is started with. */
export function launchEnv(agentEnv: AgentEnv<"acp">, preset: Preset | undefined): Record<string, string> {
  const { agent } = agentEnv;
  const env = agentEnv.childEnv(agent.passEnv, true);
  const credentials = [...(preset?.apiKeys ?? []), ...(preset?.gatewayTokens ?? [])];
  const hasKey = credentials.some((name) => env[name] || agent.env?.[name]);
  // The address belongs to the key that was withheld, and the login must not be sent there.
  if (preset?.baseUrl && !hasKey && preset.apiKeys.some((name) => agentEnv.env[name])) delete env[preset.baseUrl];
  return { ...env, ...agent.env };
}

/** Who pays, as far as the agent's environment and files tell. */
export function payerOf(agentEnv: AgentEnv<"acp">, preset: Preset): string {
  const env = launchEnv(agentEnv, preset);
  const cloud = preset.cloud?.(env);
  if (cloud) return `your ${cloud.name} account`;
  const key = [...(preset.gatewayTokens ?? []), ...preset.apiKeys].find((name) => env[name]);
  if (key) return `the account of ${key}`;
  if (!preset.isLoggedIn(env)) return "the account in its own settings";
  const withheld = preset.apiKeys.find((name) => agentEnv.env[name]);
  return `your ${preset.title} login${withheld ? `, not ${withheld} (passEnv in its config can ask for that)` : ""}`;
}
