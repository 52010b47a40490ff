import type { InitializeResponse, McpServer, SessionUpdate } from "@agentclientprotocol/sdk";
import { cut, suggest } from "../../../protocol/format/text.ts";
import type { InstanceContext, Turn } from "../../core/session/backend.ts";
import type { Spent } from "../../core/state/entries.ts";
import { presetOf } from "../vendors/presets.ts";
import { type AgentProcess, Refused, type Route } from "./agent-process.ts";
import { effortMenu, isWithin, type Menu, modelMenu, modeMenu, modesWithin, type Offer } from "./config-options.ts";
import { nameOf } from "./tool-calls.ts";

/** Of what an agent says between two turns. */
const MAX_ASIDE = 100_000;
const ASIDE_LOG_MS = 1000;

/** Marked unstable in ACP. Claude Code and Codex send it. */
interface CursorUpdate {
  sessionUpdate: "cursor_update";
  cursorId: string;
  anchor?: { position: string } | null;
  capabilities?: { fork?: object | null } | null;
}

/** What is kept in the instance's memory. */
export interface Saved {
  sessionId?: string;
  /** A turn has completed in it, so losing it loses something. */
  hasContext?: boolean;
  /** The agent's own choices at the start, to go back to when an override is cleared. */
  defaults?: { mode?: string; model?: string; effort?: string };
  /** The running totals that the agent last reported. */
  totals?: Spent;
  /** The agent's name for the end of its last turn, at which it can fork the session later. */
  cursor?: string;
  /** After a rewind or a fork: the session belongs to another branch of the conversation. */
  toFork?: boolean;
  /** It could not fork, and has not had a whole turn since. */
  needsBrief?: boolean;
}

export function savedOf(instanceContext: InstanceContext): Saved {
  return Object.assign({}, ...instanceContext.recall());
}

export function save(instanceContext: InstanceContext, changes: Saved): void {
  const before = savedOf(instanceContext);
  const after = { ...before, ...changes };
  if (JSON.stringify(after) !== JSON.stringify(before)) instanceContext.remember(after, { replace: true });
}

export function reopenMethod({ agentCapabilities: can }: InitializeResponse): string | undefined {
  return can?.sessionCapabilities?.resume ? "session/resume" : can?.loadSession ? "session/load" : undefined;
}

/** The agent's own fork of a saved session, if it can make one that ends at the right place. */
async function forkOf(process: AgentProcess, instanceContext: InstanceContext, params: object) {
  const { sessionId, cursor: cursorId } = savedOf(instanceContext);
  const { agentCapabilities } = await process.ready;
  const capabilities: { fork?: unknown } & object = agentCapabilities?.sessionCapabilities ?? {};
  const isExact = () => cursorId !== undefined || instanceContext.branchesFromEnd;
  if (!sessionId || !capabilities.fork || !isExact()) return undefined;
  try {
    const request = { ...params, sessionId, cursorId };
    const offer = await process.starting<Offer & { sessionId?: unknown }>("session/fork", request);
    return typeof offer.sessionId === "string" && isExact() ? { ...offer, sessionId: offer.sessionId } : undefined;
  } catch (error) {
    if (!(error instanceof Refused) || error.needsLogin) throw error;
    return undefined;
  }
}

/** One conversation inside an agent's process. */
export class AgentSession {
  readonly process: AgentProcess;
  readonly id: string;
  readonly mode: Menu | undefined;
  readonly model: Menu | undefined;
  effort: Menu | undefined;
  /** The running turn's listener. Between turns there is nobody to tell, or to ask. */
  turn: Route | undefined;
  /** The system prompt that the agent had no way to take, so that the first prompt must hold it. */
  unsentSystemPrompt: string | undefined;
  /** The cursor that it has announced after its latest reply. */
  endCursor: string | undefined;
  /** What it has said and done since its last turn ended. Undefined before the first. */
  #sinceTurn: string | undefined;
  #unlogged = "";
  /** pi-acp announces a banner, and then sends it as a message, which can arrive after the first prompt has gone out. */
  readonly #banner: unknown;

  private constructor(
    process: AgentProcess,
    id: string,
    offer: Offer & { _meta?: { piAcp?: { startupInfo?: unknown } } },
  ) {
    this.#banner = offer._meta?.piAcp?.startupInfo;
    this.process = process;
    this.id = id;
    this.mode = modeMenu(offer);
    this.model = modelMenu(offer);
    this.effort = effortMenu(offer);
    process.routes.set(id, this);
  }

  /** Loads the instance's saved session, or starts one. Lost context is an error, once: never a silent blank. */
  static async open(
    process: AgentProcess,
    instanceContext: InstanceContext<"acp">,
    mcpServers: McpServer[],
  ): Promise<AgentSession> {
    const greeting = await process.ready;
    const { systemPrompt, name } = instanceContext.agent;
    const takesSystemPrompt = systemPrompt && greeting.agentCapabilities?.sessionCapabilities?.systemPrompt;
    const params = {
      cwd: instanceContext.workdir,
      mcpServers,
      _meta: process.sessionMeta,
      systemPrompt: takesSystemPrompt ? { mode: "append", content: [{ type: "text", text: systemPrompt }] } : undefined,
    };
    let session: AgentSession | undefined;
    if (savedOf(instanceContext).toFork) {
      const { defaults, hasContext, needsBrief } = savedOf(instanceContext);
      const offer = await forkOf(process, instanceContext, params);
      session = offer && new AgentSession(process, offer.sessionId, offer);
      const forked: Saved = session
        ? { sessionId: session.id, defaults, hasContext, needsBrief }
        : { needsBrief: true };
      instanceContext.remember(forked, { replace: true });
    }
    const saved = savedOf(instanceContext);
    if (!session && saved.sessionId) {
      try {
        const method = reopenMethod(greeting);
        if (!method) throw new Refused(`"${name}" can't load a session.`);
        // It has no route yet, so the history that a load replays is not taken for new output.
        session = new AgentSession(
          process,
          saved.sessionId,
          await process.starting(method, { ...params, sessionId: saved.sessionId }),
        );
      } catch (error) {
        // A session that is open in the user's own terminal, say, is not lost.
        if (!(error instanceof Refused) || error.needsLogin || /\bin use\b/.test(error.message)) throw error;
        instanceContext.remember({ needsBrief: saved.needsBrief }, { replace: true });
        if (saved.hasContext) {
          throw new Error(
            `The earlier conversation is lost, so nothing was sent. Send it again to start afresh. ${error.message}`,
          );
        }
      }
    }
    if (!session) {
      const offer = await process.starting<Offer & { sessionId?: unknown }>("session/new", params);
      if (typeof offer.sessionId !== "string") throw new Error(`"${name}" answered session/new without a sessionId.`);
      session = new AgentSession(process, offer.sessionId, offer);
      save(instanceContext, {
        sessionId: session.id,
        defaults: { mode: session.mode?.current, model: session.model?.current, effort: session.effort?.current },
      });
    }
    // What an agent says of its mode after a load has not always been so.
    if (session.mode && presetOf(instanceContext.agent)) session.mode.current = "";
    if (!takesSystemPrompt && !saved.hasContext) session.unsentSystemPrompt = systemPrompt;
    return session;
  }

  update(update: SessionUpdate | CursorUpdate): void {
    if (update.sessionUpdate === "cursor_update") {
      if (update.anchor?.position === "after" && update.capabilities?.fork) this.endCursor = update.cursorId;
      return;
    }
    // A cursor that anything follows is not the end.
    if (update.sessionUpdate === "agent_message_chunk" || update.sessionUpdate === "tool_call")
      this.endCursor = undefined;
    if (update.sessionUpdate === "current_mode_update" && this.mode) this.mode.current = update.currentModeId;
    if (update.sessionUpdate === "config_option_update" && this.mode)
      this.mode.current = modeMenu(update)?.current ?? this.mode.current;
    const said =
      update.sessionUpdate === "agent_message_chunk" && update.content.type === "text" && update.content.text;
    if (said && said === this.#banner) this.process.logAside(said);
    else if (this.turn) this.turn.update(update);
    else if (said) this.#keepAside(said);
    else if (update.sessionUpdate === "tool_call")
      this.#keepAside(`\n[${nameOf(update)} ${JSON.stringify(update.rawInput) ?? ""}]\n`);
  }

  /** Gives the session's traffic to a turn, and returns what the agent has said since the last one. */
  begin(turn: Route): string | undefined {
    const aside = this.#sinceTurn;
    this.turn = turn;
    this.#sinceTurn = "";
    return aside?.trim();
  }

  /** The agent's own mode for this instance. A preset that lacks the one in which it asks is not run at all. */
  async setMode(instanceContext: InstanceContext): Promise<void> {
    const offered = modesWithin(this.mode, instanceContext).map(({ id }) => id);
    const start = presetOf(instanceContext.agent)?.startMode;
    const usual = start
      ? [instanceContext.mode === "full" ? start.full : undefined, start.asking]
      : [savedOf(instanceContext).defaults?.mode];
    const mode = [instanceContext.agentMode, instanceContext.tier, ...usual].find((id) => id && offered.includes(id));
    if (start && !mode && instanceContext.mode !== "full")
      throw new Error(
        `"${instanceContext.agent.name}" has no mode "${start.asking}", so it can't be held to ${instanceContext.mode}. See \`rookery doctor\`.`,
      );
    await this.#pick(this.mode, mode);
    // The user may have narrowed the mode meanwhile.
    if (mode && !isWithin(mode, instanceContext)) await this.setMode(instanceContext);
  }

  /** Sets the mode and model that this turn should have. Returns what it couldn't do. */
  async configure(turn: Turn): Promise<string[]> {
    const { defaults } = savedOf(turn);
    const models = this.model?.choices.map(({ id }) => id) ?? [];
    const known = turn.model === undefined || models.includes(turn.model);
    const lacks = (then: string) =>
      `"${turn.agent.name}" has no model "${turn.model}"${then}. ${suggest(turn.model ?? "", models)}`;
    if (!known && turn.options.exactModel) throw new Error(lacks(""));
    const afterModel = await this.#pick(
      this.model,
      (known ? turn.model : undefined) ?? models.find((id) => id === defaults?.model),
    );
    // Each model has its own levels of effort.
    if (afterModel?.configOptions) this.effort = effortMenu(afterModel);
    await this.#pick(
      this.effort,
      [turn.tier, defaults?.effort].find((level) => this.effort?.choices.some(({ id }) => id === level)),
    );
    await this.setMode(turn);
    return known ? [] : [lacks(", and uses its own choice")];
  }

  async close(): Promise<void> {
    const { agentCapabilities } = await this.process.ready;
    if (!agentCapabilities?.sessionCapabilities?.close || this.process.failure) return;
    this.process.routes.delete(this.id);
    // Closing only frees memory, which the end of the process does too.
    await this.process.starting("session/close", { sessionId: this.id }).catch(() => {});
  }

  #keepAside(text: string): void {
    if (this.#sinceTurn !== undefined && this.#sinceTurn.length < MAX_ASIDE) this.#sinceTurn += cut(text, MAX_ASIDE);
    // There may be no next turn. A secret can span chunks, so they are logged together.
    if (!this.#unlogged) setTimeout(() => this.#logAside(), ASIDE_LOG_MS).unref();
    if (this.#unlogged.length < MAX_ASIDE) this.#unlogged += cut(text, MAX_ASIDE);
  }

  #logAside(): void {
    this.process.logAside(this.#unlogged);
    this.#unlogged = "";
  }

  async #pick(menu: Menu | undefined, id: string | undefined): Promise<Offer | undefined> {
    if (!menu || id === undefined || menu.current === id) return undefined;
    const { method, params } = menu.pick(id);
    const answer = await this.process.starting<Offer>(method, { sessionId: this.id, ...params });
    menu.current = id;
    return answer;
  }
}
