import { messageOf } from "../../protocol/errors.ts";
import { oneLine } from "../../protocol/text.ts";
import { awaitCommand } from "./command.ts";
import type { Entry } from "./entries.ts";
import { redact, withoutSecrets } from "./environment.ts";
import { headline } from "./inbox.ts";
import type { Session } from "./session.ts";
import type { Work } from "./state.ts";

const PATIENCE_SECONDS = 15;
const LONGEST_TEXT = 500;
/** If a hook is slower than the news, the rest is dropped. It is all still in the journal. */
const MOST_WAITING = 100;

interface Alert {
  event: string;
  id?: string;
  /** Starts with the host's own words, so that no program takes it for an option. */
  text: string;
}

function alertOf(entry: Entry, work: Work | undefined): Alert | undefined {
  if (entry.type === "feature") return entry.alert && { ...entry.alert, id: entry.id };
  if (entry.type === "question") {
    const { id, action, question } = entry.facts;
    const text = action ? `Approval needed: ${action.description}: ${action.subject}` : `Question: ${question}`;
    return { event: "needs_user", id, text };
  }
  if (entry.type === "notice" && entry.needsUser) return { event: "needs_user", text: entry.text };
  if (!work) return undefined;
  if (entry.type === "run.ended" && !work.parent) return { event: "run_ended", id: work.id, text: headline(work) };
  const stuck = work.status === "interrupted" || work.status === "exception";
  if (!stuck || (entry.type !== "task.status" && entry.type !== "run.status")) return undefined;
  return { event: "needs_user", id: work.id, text: `Decision needed: ${headline(work)}` };
}

/** Calls the config's `notify` command and webhook, one alert at a time. */
export class Notifier {
  readonly #session: Session;
  #line: Promise<void> = Promise.resolve();
  #waiting = 0;

  constructor(session: Session) {
    this.#session = session;
    session.observers.push((entry, work) => {
      const alert = alertOf(entry, work);
      if (!alert || this.#waiting >= MOST_WAITING) return;
      this.#waiting++;
      this.#line = this.#line
        .then(() => this.#send(alert))
        .catch(session.background)
        .finally(() => this.#waiting--);
    });
  }

  async #send(alert: Alert): Promise<void> {
    const session = this.#session;
    const { config, secrets } = session.setup;
    if (!config.notify) return;
    await session.journal.synced();
    if (session.closed) return;
    const { command, url } = config.notify;
    const text = oneLine(redact(alert.text, secrets), LONGEST_TEXT);
    const body = JSON.stringify({ ...alert, text, session_id: session.id });
    const results = await Promise.allSettled([command && this.#run(command, text, body), url && post(url, body)]);
    for (const result of results) {
      if (result.status === "fulfilled" || session.closed) continue;
      const cause = oneLine(redact(messageOf(result.reason.cause ?? result.reason), secrets), LONGEST_TEXT);
      session.append({ type: "notice", text: `notify failed: ${cause}` });
    }
  }

  async #run([program = "", ...args]: string[], text: string, body: string): Promise<void> {
    const { services, state, env, setup } = this.#session;
    const options = { cwd: state.workdir, env: withoutSecrets(env, setup.config, setup.config.passEnv) };
    const owned = services.processes.start(program, [...args, `Rookery: ${text}`], options);
    owned.child.stdin.write(`${body}\n`);
    const ending = await awaitCommand(owned, PATIENCE_SECONDS, new AbortController().signal).finally(owned.end);
    if (!ending.ok) throw new Error(`${program}: ${ending.text}`);
  }
}

async function post(url: string, body: string): Promise<void> {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
    redirect: "error",
    signal: AbortSignal.timeout(PATIENCE_SECONDS * 1000),
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`the webhook answered HTTP ${response.status}.`);
}
