import { createHash } from "node:crypto";
import type { Config } from "../../protocol/config.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

const SECRET_NAME = /((^|_|API)KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|^OTEL_\w+_HEADERS)(_|$)/i;
/** `GIT_CONFIG_KEY_0` names a setting, and git fails without it. */
const HARMLESS_NAME = /^GIT_CONFIG_KEY_\d+$/;
/** Shorter values would be found in ordinary text. */
const SHORTEST_SECRET = 12;

export function isSecret(name: string, config: Config): boolean {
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
  const rows = [...(config.agents ?? []), ...Object.values(config.mcpServers ?? {})].flatMap((row) =>
    "env" in row ? Object.entries(row.env ?? {}) : [],
  );
  return [...Object.entries(env), ...rows].flatMap(([name, value = ""]) =>
    // A value that is a path says where a secret is kept, and is none itself.
    isSecret(name, config) && value.length >= SHORTEST_SECRET && !value.startsWith("/") ? [value] : [],
  );
}

const OWN_TOKEN = /rk[su]_[\w-]{32}/g;

export function redact(text: string, secrets: readonly string[]): string {
  return secrets.reduce((clean, secret) => clean.replaceAll(secret, "[secret]"), text).replace(OWN_TOKEN, "[secret]");
}

/** How much of a text's end could be the start of a secret, and so must wait for what follows. */
export function possibleSecretAtEnd(text: string, secrets: readonly string[]): number {
  let longest = /r(k([su](_[\w-]{0,31})?)?)?$/.exec(text.slice(-35))?.[0].length ?? 0;
  for (const secret of secrets) {
    const first = secret.charAt(0);
    let at = text.indexOf(first, text.length - secret.length + 1);
    while (at >= 0 && !secret.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
    if (at >= 0) longest = Math.max(longest, text.length - at);
  }
  return longest;
}

/** Says whose account at which address an environment's model calls go to, without holding any of it. */
export function accountsOf(env: Environment, config: Config, salt: string): Record<string, string> {
  const named = Object.values(config.providers ?? {}).map(({ apiKeyEnv }) => apiKeyEnv);
  const variables = Object.entries(env).filter(
    ([name, value]) => value && (/_(API_KEY|BASE_URL|O?AUTH_TOKEN)$/.test(name) || named.includes(name)),
  );
  const mark = (value = "") =>
    createHash("sha256")
      .update(salt + value)
      .digest("hex")
      .slice(0, 8);
  return Object.fromEntries(variables.sort().map(([name, value]) => [name, mark(value)]));
}
