import { unescape as percentDecoded } from "node:querystring";
import { isStuck } from "../../../protocol/enums.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { type Environment, redact, withoutSecrets } from "../../config/environment.ts";
import { headline } from "../../core/inbox/inbox.ts";
import type { Session } from "../../core/session/session.ts";
import type { Entry } from "../../core/state/entries.ts";
import type { Work } from "../../core/state/state.ts";
import { fetchFor } from "../../lib/fetch.ts";
import { awaitCommand } from "../../lib/run-command.ts";
import type { Feature } from "../feature.ts";

const TIMEOUT_SECONDS = 15;
/** Between tries. Together they are shorter than an idle host stays. */
const PAUSES_SECONDS = [5, 30, 120];
const MAX_TEXT = 500;
/** If a hook falls this far behind, further alerts are dropped. It is all still in the journal. */
const MAX_WAITING = 100;

interface Alert {
  event: string;
  id?: string;
  /** Starts with the host's own words, so that no program takes it for an option. */
  text: string;
}

type Hook = "command" | "url";

/** Another try would fare no better. */
class Refused extends Error {}

function alertOf({ state }: Session, entry: Entry, work: Work | undefined): Alert | undefined {
  if (entry.type === "feature") return entry.alert && { ...entry.alert, id: entry.id };
  if (entry.type === "question") {
    const { id, action, question } = entry.facts;
    const text = action ? `Approval needed: ${action.description}: ${action.subject}` : `Question: ${question}`;
    return { event: "needs_user", id, text };
  }
  if (entry.type === "notice" && entry.needsUser) {
    const task = state.turns.get(entry.turn ?? "")?.task;
    return { event: "needs_user", id: task?.id, text: task ? `${headline(task)}. ${entry.text}` : entry.text };
  }
  if (!work) return undefined;
  if (entry.type === "run.ended" && !work.parent) return { event: "run_ended", id: work.id, text: headline(work) };
  if (!isStuck(work) || (entry.type !== "task.status" && entry.type !== "run.status")) return undefined;
  return { event: "needs_user", id: work.id, text: `Decision needed: ${headline(work)}` };
}

/** Calls the config's `notify` command and webhook. Each gets its alerts in order, and neither waits for the other. */
function sendAlerts(session: Session): void {
  for (const hook of ["command", "url"] as const) {
    let line = Promise.resolve();
    let waiting = 0;
    let goOn = () => {};
    const alarm = session.services.timers.alarm(() => goOn());
    const pause = (seconds: number) =>
      new Promise<void>((resolve) => {
        goOn = resolve;
        alarm.set(session.services.now() + seconds * 1000);
      });
    session.onClose(() => alarm.set(undefined));
    session.observers.push((entry, work) => {
      const alert = alertOf(session, entry, work);
      if (!alert || waiting >= MAX_WAITING) return;
      waiting++;
      line = line
        .then(() => deliver(session, hook, alert, pause))
        .catch(session.background)
        .finally(() => waiting--);
    });
  }
}

async function deliver(
  session: Session,
  hook: Hook,
  alert: Alert,
  pause: (seconds: number) => Promise<void>,
): Promise<void> {
  if (!session.setup.config.notify?.[hook]) return;
  await session.journal.synced();
  for (let tries = 0; !session.closed; tries++) {
    try {
      return await send(session, hook, alert);
    } catch (error) {
      if (session.closed) return;
      const seconds = error instanceof Refused ? undefined : PAUSES_SECONDS[tries];
      if (seconds === undefined) {
        const cause = oneLine(redact(messageOf(error), session.setup.secrets), MAX_TEXT);
        session.append({ type: "notice", text: `notify.${hook} failed: ${cause}` });
        return;
      }
      await pause(seconds);
    }
  }
}

async function send(session: Session, hook: Hook, alert: Alert): Promise<void> {
  const { id, setup } = session;
  const { command, url } = setup.config.notify ?? {};
  const text = oneLine(redact(alert.text, setup.secrets), MAX_TEXT);
  const body = JSON.stringify({ ...alert, text, session_id: id });
  if (hook === "command" && command) await run(session, command, text, body);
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

// Before recovery, since recovery itself may find work that needs the user.
export const notify: Feature = { hooks: { beforeRecovery: sendAlerts } };
