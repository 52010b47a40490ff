import type { Config } from "../../protocol/config.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

const SECRET_NAME = /(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)/i;
/** `GIT_CONFIG_KEY_0` names a setting, and git fails without it. */
const HARMLESS_NAME = /^GIT_CONFIG_KEY_\d+$/;
/** Shorter values would be found in ordinary text. */
const SHORTEST_SECRET = 12;

function isSecret(name: string, config: Config): boolean {
  if (SECRET_NAME.test(name) && !HARMLESS_NAME.test(name)) return true;
  return Object.values(config.providers ?? {}).some((provider) => provider.apiKeyEnv === name);
}

/** The environment for a child process: no secret but those in `pass`, and nothing of Rookery's own. */
export function withoutSecrets(env: Environment, config: Config, pass: readonly string[] = []): Record<string, string> {
  const kept: Record<string, string> = {};
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined || name.startsWith("ROOKERY_")) continue;
    if (pass.includes(name) || !isSecret(name, config)) kept[name] = value;
  }
  return kept;
}

export function secretValues(env: Environment, config: Config): string[] {
  const rows = (config.agents ?? []).flatMap((row) => ("env" in row ? Object.entries(row.env ?? {}) : []));
  return [...Object.entries(env), ...rows].flatMap(([name, value = ""]) =>
    // A value that is a path says where a secret is kept, and is none itself.
    isSecret(name, config) && value.length >= SHORTEST_SECRET && !value.startsWith("/") ? [value] : [],
  );
}

const OWN_TOKEN = /rk[su]_[\w-]{32}/g;

export function redact(text: string, secrets: readonly string[]): string {
  return secrets.reduce((clean, secret) => clean.replaceAll(secret, "[secret]"), text).replace(OWN_TOKEN, "[secret]");
}
