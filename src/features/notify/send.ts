// One try of the config's `notify` command or webhook.
import { unescape as percentDecoded } from "node:querystring";
import { messageOf } from "../../../protocol/errors.ts";
import { type Environment, withoutSecrets } from "../../config/environment.ts";
import type { Session } from "../../core/session/session.ts";
import { fetchFor } from "../../lib/fetch.ts";
import { awaitCommand } from "../../lib/run-command.ts";
import type { Alert } from "./alerts.ts";

const TIMEOUT_SECONDS = 15;

export type Hook = "command" | "url";

/** Another try would fare no better. */
export class Refused extends Error {}

export async function send(session: Session, hook: Hook, alert: Alert): Promise<void> {
  const { id, setup } = session;
  const { command, url } = setup.config.notify ?? {};
  const body = JSON.stringify({ ...alert, session_id: id });
  if (hook === "command" && command) await run(session, command, alert.text, body);
  if (hook === "url" && url) await post(url, body, session.env);
}

async function run(session: Session, [program = "", ...args]: string[], text: string, body: string): Promise<void> {
  const { services, state, env, setup } = session;
  const options = { cwd: state.workdir, env: withoutSecrets(env, setup.config, setup.config.passEnv) };
  const owned = services.processes.start(program, [...args, `Rookery: ${text}`], options);
  owned.child.stdin.write(`${body}\n`);
  const ending = await awaitCommand(owned, TIMEOUT_SECONDS, new AbortController().signal)
    .catch((error) => Promise.reject(new Refused(messageOf(error))))
    .finally(owned.end);
  if (!ending.ok) throw new Error(`${program}: ${ending.text}`);
}

async function post(address: string, body: string, env: Environment): Promise<void> {
  const url = new URL(address);
  const headers = new Headers({ "content-type": "application/json" });
  // `fetch` refuses a URL with a login, and quotes the password as it does.
  if (url.username || url.password) {
    headers.set(
      "authorization",
      `Basic ${Buffer.from(percentDecoded(`${url.username}:${url.password}`)).toString("base64")}`,
    );
    Object.assign(url, { username: "", password: "" });
  }
  const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  const fetch = fetchFor(url.href, env);
  const response = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal }).catch((error) => {
    // A name with several addresses fails with one error for each, and no message of its own.
    throw error.cause?.errors?.[0] ?? error.cause ?? error;
  });
  await response.body?.cancel();
  if (response.ok) return;
  const { status } = response;
  const mayPass = status >= 500 || status === 408 || status === 429;
  throw new (mayPass ? Error : Refused)(`the webhook answered HTTP ${status}.`);
}
