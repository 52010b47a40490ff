import type { Config } from "../../protocol/config.ts";
import { sessionIdOf } from "../../protocol/enums.ts";
import { RookeryError } from "../../protocol/errors.ts";
import type { Notification } from "../../protocol/events.ts";
import type { Call, MethodName, ParsedParams, Result } from "../../protocol/methods.ts";
import type { Environment } from "../config/environment.ts";
import type { Sessions } from "../core/lifecycle/session-manager.ts";
import type { Scope, Services } from "../core/session/services.ts";
import type { Session } from "../core/session/session.ts";
import { type Caller, callerOfScope, USER } from "../core/turn/caller.ts";
import type { Tool } from "../tools/tool.ts";
import type { Nonces } from "./sign-in.ts";
import type { SlashCommand } from "./slash.ts";

/** The running host, as its methods see it. */
export interface HostParts {
  readonly services: Services;
  readonly sessions: Sessions;
  /** The home's config, as it was at the start. */
  readonly config: Config;
  /** It is the engine of `rookery worker`. */
  readonly isWorker: boolean;
  readonly handlers: Handlers<MethodName>;
  readonly tools: ReadonlyMap<string, Tool>;
  readonly slashCommands: Record<string, SlashCommand>;
  readonly nonces: Nonces;
  /** The host's own environment, for sessions whose client sent none. */
  readonly env: Environment;
  /** Calls a method as the user. */
  readonly call: Call;
  shutDown(): void;
}

/** One client: a socket, or the program that embeds the host. */
export interface Peer {
  /** Set if it came with an agent's token and not the user's. */
  readonly scope: Scope | undefined;
  /** Each with the way to end it. */
  readonly subscriptions: Map<string, () => void>;
  notify(notification: Notification): void;
  /** A promise while it has too much unread. */
  backlog(): Promise<void> | undefined;
}

interface NamesSession {
  session_id?: string;
  session_key?: string;
}

/** One call. It notes the sessions that the call looked at, which are synced before the answer goes out. */
export class Request {
  readonly host: HostParts;
  readonly peer: Peer;
  readonly touched = new Set<Session>();
  readonly #sessionId: string | undefined;

  constructor(host: HostParts, peer: Peer, params: NamesSession) {
    this.host = host;
    this.peer = peer;
    this.#sessionId = params.session_id ?? params.session_key ?? peer.scope?.sessionId;
  }

  get namesSession(): boolean {
    return this.#sessionId !== undefined;
  }

  get session(): Session {
    if (this.#sessionId === undefined)
      throw new RookeryError("invalid_params", "session_key (or session_id) is required.");
    return this.touch(this.host.sessions.get(this.#permitted(this.#sessionId)));
  }

  /** The session, with its config files read again. For calls that start work or list agents. */
  get freshSession(): Session {
    const { session } = this;
    session.reloadSetup();
    return session;
  }

  /** The named session, or else all that are open. */
  get sessionsInView(): Session[] {
    return this.namesSession ? [this.session] : this.host.sessions.open.map((session) => this.touch(session));
  }

  /** The session that a task, run or question id belongs to. */
  sessionOf(id: string): Session | undefined {
    const session = this.host.sessions.find(this.#permitted(sessionIdOf(id)));
    return session && this.touch(session);
  }

  callerIn(session: Session): Caller {
    return this.peer.scope ? callerOfScope(session, this.peer.scope) : USER;
  }

  touch(session: Session): Session {
    this.touched.add(session);
    return session;
  }

  #permitted(sessionId: string): string {
    if (!this.peer.scope || this.peer.scope.sessionId === sessionId) return sessionId;
    throw new RookeryError("forbidden", "An agent's token is good for its own session only.");
  }
}

export type Handlers<Names extends MethodName> = {
  [Name in Names]: (params: ParsedParams<Name>, request: Request) => Result<Name> | Promise<Result<Name>>;
};
