// One of the host's sessions, open in an editor.
import { randomUUID } from "node:crypto";
import type { ContentBlock, McpServer, PromptResponse } from "@agentclientprotocol/sdk";
import type { McpServerConfig } from "../../../protocol/config.ts";
import { hasEnded, type Mode } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import type { Result } from "../../../protocol/methods.ts";
import { environment } from "../../cli/context.ts";
import { Activity } from "./activity.ts";
import { Asking } from "./asking.ts";
import { Outbox } from "./outbox.ts";
import { PromptReader } from "./prompt.ts";
import { Transcript } from "./transcript.ts";
import type { Link, View } from "./view.ts";

type Snapshot = Result<"session.resume">;

/** From a prompt to its response. Steers and further prompts join it. */
interface Exchange {
  /** The task of each message that the host has taken, in order. */
  sends: Promise<string>[];
  /** The tasks whose last event has been shown. */
  over: Set<string>;
  onOver?(): void;
  /** Why a turn failed. The response tells it, unless another turn follows. */
  failure?: string;
  cancelling?: Promise<unknown>;
  response?: Promise<PromptResponse>;
}

/** A message that was refused fails its own request, and no other. */
async function firstTask({ sends }: Exchange): Promise<string> {
  const taken = (await Promise.allSettled(sends)).find((send) => send.status === "fulfilled");
  return taken?.value ?? (sends[0] as Promise<string>);
}

function rowOf(server: McpServer): McpServerConfig {
  const record = (pairs: { name: string; value: string }[]) =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
  if ("command" in server) return { command: server.command, args: server.args, env: record(server.env) };
  return { type: server.type, url: server.url, headers: record(server.headers) };
}

export class EditorSession {
  readonly activity: Activity;
  readonly #view: View;
  readonly #main: Transcript;
  readonly #asking: Asking;
  readonly #reader = new PromptReader();
  readonly #stops: (() => unknown)[] = [];
  #wakeUp: string | undefined;
  #exchange: Exchange | undefined;
  #shown: { permissions: Mode; title?: string };

  constructor(link: Link, { session_id: id, info }: Snapshot) {
    this.#view = { ...link, id, cwd: info.cwd, outbox: new Outbox(link.editor) };
    this.#main = new Transcript(this.#view, id);
    this.#asking = new Asking(this.#view, this.#main);
    this.activity = new Activity(this.#view);
    this.#shown = { permissions: info.permissions };
  }

  /** Hands the host what it holds only in memory, and shows these earlier messages. */
  async open(messages: Snapshot["messages"], mcpServers: McpServer[]): Promise<void> {
    const { host, id: session_id, outbox } = this.#view;
    const servers = Object.fromEntries(mcpServers.map((server) => [server.name, rowOf(server)]));
    const restore = () =>
      Promise.all([
        host.client.call("session.configure", { session_id, env: environment() }),
        host.client.call("session.set_mcp_servers", { session_id, servers }),
      ]);
    await restore();
    host.restorers.add(restore);
    this.#stops.push(() => host.restorers.delete(restore));
    this.#main.replay(messages);
    await outbox.sent();
  }

  /** Starts the live updates. An editor drops those that come before the response that names the session. */
  async follow({ info, seq }: Snapshot): Promise<void> {
    const { host, id, outbox } = this.#view;
    if (!this.#view.nested) {
      const availableCommands = (await host.call("commands.list", { session_id: id })).commands.map(
        ({ name, usage, summary }) => ({
          name,
          description: summary,
          input: usage ? { hint: usage } : undefined,
        }),
      );
      outbox.send(id, { sessionUpdate: "available_commands_update", availableCommands });
    }
    for (const notice of info.notices) this.#main.notice(notice);
    if (info.running) await this.activity.catchUp();
    this.#stops.push(host.client.onQuestion((notice) => this.#asking.hear(notice)));
    const subscription = await host.client.subscribe(id, (event) => this.#show(event), { afterSeq: seq });
    this.#stops.push(
      () => subscription.unsubscribe(),
      () => this.activity.stop(),
    );
  }

  /** It is answered when the turn, its background work and the wake-ups from that are all over. */
  async prompt(blocks: ContentBlock[]): Promise<PromptResponse> {
    while (this.#exchange?.cancelling) await this.#exchange.response?.catch(() => {});
    const exchange = this.#exchange ?? { sends: [], over: new Set() };
    const sending = this.#send(exchange, blocks);
    this.#exchange = exchange;
    exchange.response ??= this.#respond(exchange);
    this.#asking.repeatDropped();
    return (await Promise.all([sending, exchange.response]))[1];
  }

  /** False if no prompt is open. Otherwise the text is read before that prompt is answered. */
  async steer(blocks: ContentBlock[]): Promise<boolean> {
    if (!this.#exchange || this.#exchange.cancelling) return false;
    await this.#send(this.#exchange, blocks);
    return true;
  }

  async cancel(): Promise<void> {
    const { host, id: session_id } = this.#view;
    const exchange = this.#exchange;
    if (!exchange) return void (await host.call("turn.cancel", { session_id }));
    exchange.cancelling ??= firstTask(exchange).then((task_id) => host.wait("turn.abort", { session_id, task_id }));
    await exchange.cancelling;
  }

  /** Cancels what this editor asked for, and leaves other clients' turns alone. */
  async endPrompt(): Promise<void> {
    const response = this.#exchange?.response;
    if (response) await Promise.allSettled([this.cancel(), response]);
  }

  async close(): Promise<void> {
    this.#asking.withdraw();
    this.#reader.discard();
    await Promise.allSettled(this.#stops.splice(0).map((stop) => stop()));
  }

  #send(exchange: Exchange, blocks: ContentBlock[]): Promise<string> {
    const { host, id: session_id, nested } = this.#view;
    const { content, media } = this.#reader.read(blocks);
    // Slash commands act as the user, and one of them raises the mode.
    const text = nested && /^\s*\//.test(content) ? `Message: ${content}` : content;
    const turn = { session_id, content: text, media, busy: "inject", idempotency_key: randomUUID() } as const;
    this.#main.afterPrompt();
    const sending = host.call("system.ping").then(async () => (await host.wait("turn.send", turn)).task_id);
    exchange.sends.push(sending);
    return sending;
  }

  async #respond(exchange: Exchange): Promise<PromptResponse> {
    const { host, id: session_id, outbox } = this.#view;
    let settled: Result<"turn.settle">;
    try {
      let joined: number;
      do {
        joined = exchange.sends.length;
        settled = await host.wait("turn.settle", { session_id, task_id: await firstTask(exchange) });
        await exchange.cancelling;
        // The answer can overtake the last of the text.
        while (!exchange.over.has(settled.last.task_id))
          await new Promise<void>((resolve) => {
            exchange.onOver = resolve;
          });
        await outbox.sent();
      } while (joined < exchange.sends.length);
    } finally {
      this.#exchange = undefined;
      this.#reader.discard();
    }
    const { last, usage } = settled;
    const { input_tokens: inputTokens, output_tokens: outputTokens } = usage;
    // ACP has no way to mark an estimate.
    const counted = inputTokens !== undefined && outputTokens !== undefined && !usage.estimated;
    const spent = counted && { usage: { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens } };
    if (exchange.cancelling || last.status === "cancelled") return { stopReason: "cancelled", ...spent };
    if (last.status === "completed") return { stopReason: "end_turn", ...spent };
    throw new RookeryError("turn_failed", `${last.error}${hasEnded(last) ? "" : " Send a message to go on."}`);
  }

  #show(event: SessionEvent): void {
    const { type, payload } = event;
    const exchange = this.#exchange;
    if ((type === "notice" || "turn_id" in payload) && !("target" in payload)) this.#showMain(event);
    else this.activity.show(event);
    if (type === "session.updated") this.#showSettings().catch(() => {});
    if (type === "task.ended" || (type === "subagent.status" && payload.status === "interrupted")) {
      exchange?.over.add(payload.task_id);
      exchange?.onOver?.();
    }
  }

  #showMain(event: SessionEvent): void {
    const { type, payload } = event;
    const exchange = this.#exchange;
    this.#main.show(event);
    if (type === "turn.started") this.#wakeUp = payload.turn_id;
    else if (type === "error" && payload.reason !== "cancelled") {
      if (exchange) exchange.failure = payload.detail;
      else this.#main.notice(payload.detail, "error");
    } else if (type === "message.start" && exchange?.failure) {
      this.#main.notice(exchange.failure, "error");
      exchange.failure = undefined;
    } else if ((type === "message.start" || type === "message.injected") && !exchange) {
      // The user typed this in the panel or a terminal.
      if (payload.turn_id !== this.#wakeUp || type === "message.injected") this.#main.heard(payload.content);
    }
  }

  async #showSettings(): Promise<void> {
    const { host, id, outbox } = this.#view;
    const { permissions, title } = (await host.client.call("session.resume", { session_id: id, limit: 1 })).info;
    if (permissions !== this.#shown.permissions)
      outbox.send(id, { sessionUpdate: "current_mode_update", currentModeId: permissions });
    if (title && title !== this.#shown.title) outbox.send(id, { sessionUpdate: "session_info_update", title });
    this.#shown = { permissions, title };
  }
}
