// Which files hold credentials, and which of their values are secret.
import { formsOf, isSecretName, MIN_SECRET_LENGTH, type Secret } from "./environment.ts";

const SECRET_FILE =
  /^(\.env([._-].*|rc)?|.*\.(env|pem|key|tfvars)|\.dev\.vars|\.(npmrc|pypirc|netrc|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)|(\.?secrets?|credentials|service[-_]?account.*)\.(json|ya?ml|toml|ini)|\.secrets|credentials)$/i;
const TEMPLATE_FILE = /[._-](example|sample|template|dist)\b/i;

/** Words that mark a secret in such a file, though they are too common to go by in the environment. */
const CREDENTIAL_NAME = /(^|_)(PASS|PASSPHRASE|PWD?|AUTH|SALT|DSN|WEBHOOK(_URL)?)$/i;
/** `TOKEN_TTL` describes a secret, and is not one. */
const SETTING_NAME =
  /_(FILE|PATH|DIR|UR[LI]|HOST|PORT|NAME|USER(NAME)?|TTL|LENGTH|TYPE|ALGORITHM|HEADER|PREFIX|ENABLED|EXPIR[A-Z]*(_IN)?|TIMEOUT)$/i;
const NO_SECRET = /^(true|false|null|none|\$\{\w+\}|\$[A-Z_]+|[~.]*\/[a-z\d_./-]+|[[{|>]-?|\{".*)$/;
const RANDOM = /^(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[\w+/=-]{24,}$/;

const NAME = /(?<![\w.-])([\w.-]+)["']?[ \t]*(?:=|:(?!\/\/))[ \t]*|(?<!\S)(password)[ \t]+(?=[^\s=:])/g;
const VALUE = /"((?:\\.|[^"\\])*)"|'([^']*)'|`([^`]*)`|(\S+(?:[ \t]+[^\s#]\S*)*)/y;
const PLAIN_VALUE = /["']?([\w+/-]+={0,2})(?=["'\s]|$)/y;
const URL_PASSWORD = /(:\/\/[^\s:/@]*:)([^\s/]+)@/g;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----((?:[^-]|-(?!----))*)/g;

export const isSecretFile = (name: string) => SECRET_FILE.test(name) && !TEMPLATE_FILE.test(name);

function isCredential(name: string): boolean {
  const words = name.replace(/([a-z])([A-Z])/g, "$1_$2").replace(/[.-]/g, "_");
  return CREDENTIAL_NAME.test(words) || (isSecretName(words) && !SETTING_NAME.test(words));
}

function secretsOf(lead: string, value: string): Secret[] {
  if (!value || NO_SECRET.test(value)) return [];
  // A password such as `postgres` is also a word in the project's code.
  const isDistinct = value.length >= MIN_SECRET_LENGTH || (value.length >= 8 && /\d/.test(value) && /\D/.test(value));
  if (isDistinct) return formsOf(value);
  const inJson = (text: string) => JSON.stringify(text).slice(1, -1);
  return [
    { lead, value },
    { lead: inJson(lead), value: inJson(value) },
  ];
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** Reads dotenv, INI, JSON, YAML and PEM alike, and also what is commented out. */
export function secretsIn(text: string): Secret[] {
  const secrets: Secret[] = [];
  let covered = 0;
  for (const { 0: lead, 1: name = "password", index } of text.matchAll(NAME)) {
    if (index < covered) continue;
    const at = index + lead.length;
    const match = matchAt(isCredential(name) ? VALUE : PLAIN_VALUE, text, at);
    const value = match?.slice(1).find((group) => group !== undefined);
    if (!match || !value || !(isCredential(name) || RANDOM.test(value))) continue;
    covered = at + match[0].length;
    secrets.push(...secretsOf(lead + (match[0] === value ? "" : match[0].charAt(0)), value));
  }
  for (const [, lead = "", password = ""] of text.matchAll(URL_PASSWORD)) secrets.push(...secretsOf(lead, password));
  for (const [, key = ""] of text.matchAll(PRIVATE_KEY))
    if (key.length > MIN_SECRET_LENGTH) secrets.push(...formsOf(key));
  return secrets;
}
