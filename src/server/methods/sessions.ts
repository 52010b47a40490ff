import { existsSync, realpathSync } from "node:fs";
import { EFFORT_TIERS, effortChoices } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { suggest } from "../../../protocol/format/text.ts";
import type { sessionMethods } from "../../../protocol/methods/sessions.ts";
import type { SessionRow } from "../../../protocol/views.ts";
import { deleteSession } from "../../core/lifecycle/gc.ts";
import { isBusy } from "../../core/lifecycle/session-index.ts";
import { Questions } from "../../core/session/questions.ts";
import type { Answer } from "../../core/state/entries.ts";
import { HOST } from "../../core/state/entries.ts";
import { setSessionMode } from "../../core/turn/change-mode.ts";
import { asMessage, transcript } from "../../views/transcript.ts";
import { openDecisions, questionNotice, sessionInfo } from "../../views/views.ts";
import type { Handlers, Request } from "../request.ts";
import { Subscription } from "../subscription.ts";

const MAX_NOTICES = 20;

/** Sessions stored by 0.1.0 tell an MCP client's by its title alone. */
const clientOf = ({ client, title }: SessionRow) => client ?? /^MCP client( \([\w-]+\))?$/.exec(title)?.[0];

function respond(request: Request, id: string, answer: Answer): { ok: boolean } {
  const session = request.sessionOf(id);
  const question = session?.state.questions.get(id);
  if (!session || !question) return { ok: false };
  if (Boolean(question.action) !== Boolean(answer.choice)) {
    throw new RookeryError(
      "invalid_params",
      question.action ? `${id} is an approval: approve or deny it.` : `${id} is a question: answer it.`,
    );
  }
  return { ok: session.service(Questions).answer(id, answer) };
}

export const sessionHandlers: Handlers<keyof typeof sessionMethods> = {
  "session.create"({ workdir = process.cwd(), title, client, permissions, budget, env }, request) {
    const session = request.touch(
      request.host.sessions.create({ workdir, title, client, mode: permissions, budget }, env),
    );
    return { session_id: session.id, info: sessionInfo(session) };
  },

  "session.configure"({ title, permissions, budget, env }, request) {
    if (env) request.host.sessions.setEnvironment(request.session, env);
    const session = request.freshSession;
    if (title !== undefined || budget) session.append({ type: "session", title, budget });
    if (permissions) setSessionMode(session, permissions);
    return { info: sessionInfo(session) };
  },

  "session.list"({ limit, before = Infinity, query = "", workdir, own }, { host }) {
    const directory = workdir && existsSync(workdir) ? realpathSync(workdir) : workdir;
    const sessions = host.sessions
      .list()
      .map((row) => ({ ...row, client: clientOf(row) }))
      .filter((row) => !(own && row.client))
      .filter((row) => row.updated_at < before && (!directory || row.workdir === directory))
      .filter((row) =>
        `${row.id} ${row.title} ${row.preview} ${row.workdir}`.toLowerCase().includes(query.toLowerCase()),
      )
      .sort((a, b) => b.updated_at - a.updated_at);
    return { sessions: sessions.slice(0, limit) };
  },

  "session.resume"(page, { session }) {
    const seq = session.checkpoint();
    const messages = transcript(session, session.state.conversation, page, session.state.instances.get(HOST)).map(
      asMessage,
    );
    return { session_id: session.id, info: sessionInfo(session), messages, seq };
  },

  async "session.close"(_params, { host, session }) {
    await host.sessions.close(session);
    return { ok: true };
  },

  async "session.delete"(_params, { host, session }) {
    await deleteSession(host.sessions, session);
    return { deleted: true };
  },

  "session.set_mode"({ mode, clear }, { session }) {
    if (mode !== undefined && !EFFORT_TIERS.some((tier) => tier === mode)) {
      throw new RookeryError(
        "config_validation_error",
        `"${mode}" is no effort tier. ${suggest(mode, EFFORT_TIERS)} Permissions are set by session.configure.`,
      );
    }
    if (mode !== undefined || clear) session.append({ type: "session", tier: mode ?? null });
    return {
      mode: session.state.tier ?? null,
      availableModes: effortChoices(),
    };
  },

  "turn.subscribe"({ after_seq, only }, { host, peer, session }) {
    const { id } = new Subscription(host, peer, session, after_seq, only);
    return { subscription_id: id, running: isBusy(session.state), seq: session.checkpoint() };
  },

  "session.notices"({ run_id = "" }, { session }) {
    const latest = session.state.notices.get(run_id)?.slice(-MAX_NOTICES) ?? [];
    const notices = latest
      .map((ref) => session.read<"notice">(ref))
      // One about a task says why it has not begun.
      .filter(({ task }) => !task || session.state.task(task)?.status === "queued");
    return { notices: notices.map(({ seq, text, at }) => ({ id: seq, text, at_ms: at })) };
  },

  "turn.unsubscribe"({ subscription_id }, { peer }) {
    peer.subscriptions.get(subscription_id)?.();
    return { unsubscribed: peer.subscriptions.delete(subscription_id) };
  },

  "approval.pending"(_params, { sessionsInView }) {
    const notices = sessionsInView.flatMap((session) =>
      [...session.state.questions.values()].map((open) => questionNotice(session, open)),
    );
    return {
      requests: notices.flatMap((notice) => (notice.method === "approval.request" ? [notice.params] : [])),
      questions: notices.flatMap((notice) => (notice.method === "clarify.request" ? [notice.params] : [])),
      decisions: sessionsInView.flatMap(openDecisions),
    };
  },

  "approval.respond": ({ approval_id, choice, feedback }, request) =>
    respond(request, approval_id, { choice, text: feedback }),
  "clarify.respond": ({ request_id, answer }, request) => respond(request, request_id, { text: answer }),
};
