import { hash } from "node:crypto";
import type { Config, McpServerConfig } from "../../protocol/config.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

const SECRET_NAME = /((^|_|API)KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|^OTEL_\w+_HEADERS)(_|$)/i;
/** `GIT_CONFIG_KEY_0` names a setting, and git fails without it. */
const HARMLESS_NAME = /^GIT_CONFIG_KEY_\d+$/;
/** Shorter values would be found in ordinary text. */
export const MIN_SECRET_LENGTH = 12;
export const MASK = "[secret]";

/** A value to mask wherever it appears. One too short for that is masked only after `lead`, such as `PASSWORD=`. */
export type Secret = string | { lead: string; value: string };

export const isSecretName = (name: string) => SECRET_NAME.test(name) && !HARMLESS_NAME.test(name);

export function isSecret(name: string, config: Config): boolean {
  if (isSecretName(name) || name === config.webSearch?.apiKeyEnv) return true;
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

/** The texts that give a secret away. Diffs and searches show it line by line, and JSON escapes it. */
export function formsOf(value: string): string[] {
  const lines = value.split(/[\r\n]+|\\r|\\n/).map((line) => line.trim());
  const long = lines.filter((line) => line.length >= MIN_SECRET_LENGTH && !line.startsWith("-----"));
  const parts = lines.length > 1 && long.length ? long : [];
  const forms = parts.length && /[\r\n]/.test(value) ? parts : [value, ...parts];
  return [...new Set(forms.flatMap((form) => [form, JSON.stringify(form).slice(1, -1)]))];
}

/** A value that is a path says where a secret is kept, and is none itself. */
export const secretsAmong = (values: (string | undefined)[]) =>
  values.flatMap((value = "") => (value.length >= MIN_SECRET_LENGTH && !value.startsWith("/") ? formsOf(value) : []));

/** Those that an entry spells out. A header's value may start with its scheme, such as `Bearer`. */
export function secretsOfServer({ env, headers, oauth }: McpServerConfig): string[] {
  const values = Object.entries({ ...env, ...headers, CLIENT_SECRET: oauth?.clientSecret ?? "" })
    .filter(([name]) => isSecretName(name.replaceAll("-", "_")) || /^authorization$/i.test(name))
    .map(([, value]) => value.replace(/^(Bearer|Basic|Token) /i, ""));
  return secretsAmong(values.filter((value) => !/\$\{.*\}|\{env:/.test(value)));
}

export function secretValues(env: Environment, config: Config): string[] {
  const entries = (config.agents ?? []).flatMap((entry) => ("env" in entry ? Object.entries(entry.env ?? {}) : []));
  const named = [...Object.entries(env), ...entries].filter(([name]) => isSecret(name, config));
  return [
    ...secretsAmong(named.map(([, value]) => value)),
    ...Object.values(config.mcpServers ?? {}).flatMap(secretsOfServer),
  ];
}

const OWN_TOKEN = /rk[su]_[\w-]{32}/g;

const textOf = (secret: Secret) => (typeof secret === "string" ? secret : secret.lead + secret.value);

/** Where a text holds secrets, in order. Those that overlap become one span. */
export function secretSpans(text: string, secrets: readonly Secret[]): [start: number, end: number][] {
  const found = [...text.matchAll(OWN_TOKEN)].map(({ index, 0: token }): [number, number] => [
    index,
    index + token.length,
  ]);
  for (const secret of secrets) {
    const whole = textOf(secret);
    const lead = typeof secret === "string" ? 0 : secret.lead.length;
    for (let at = text.indexOf(whole); at >= 0; at = text.indexOf(whole, at + whole.length))
      found.push([at + lead, at + whole.length]);
  }
  const spans: typeof found = [];
  for (const span of found.sort((a, b) => a[0] - b[0])) {
    const last = spans.at(-1);
    if (last && span[0] < last[1]) last[1] = Math.max(last[1], span[1]);
    else spans.push(span);
  }
  return spans;
}

export function redact(text: string, secrets: readonly Secret[]): string {
  let clean = "";
  let from = 0;
  for (const [start, end] of secretSpans(text, secrets)) {
    clean += text.slice(from, start) + MASK;
    from = end;
  }
  return clean + text.slice(from);
}

/** How much of a text's end could be the start of a secret, and so must wait for what follows. */
export function possibleSecretAtEnd(text: string, secrets: readonly Secret[]): number {
  let longest = /r(k([su](_[\w-]{0,31})?)?)?$/.exec(text.slice(-35))?.[0].length ?? 0;
  for (const secret of secrets.map(textOf)) {
    const first = secret.charAt(0);
    let at = text.indexOf(first, text.length - secret.length + 1);
    while (at >= 0 && !secret.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
    if (at >= 0) longest = Math.max(longest, text.length - at);
  }
  return longest;
}

/** Fingerprints the keys and addresses that an environment's model calls use, without storing them. */
export function accountsOf(env: Environment, config: Config, salt: string): Record<string, string> {
  const named = Object.values(config.providers ?? {}).map(({ apiKeyEnv }) => apiKeyEnv);
  const variables = Object.entries(env).filter(
    ([name, value]) => value && (/_(API_KEY|BASE_URL|O?AUTH_TOKEN)$/.test(name) || named.includes(name)),
  );
  const mark = (value = "") => hash("sha256", salt + value).slice(0, 8);
  return Object.fromEntries(variables.sort().map(([name, value]) => [name, mark(value)]));
}
