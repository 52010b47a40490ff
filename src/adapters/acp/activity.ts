// What sub-agents do: a card for each task and run, a plan of the runs' nodes, and child sessions where the editor has them.

import type { PlanEntry, SessionUpdate, StateUpdate, ToolCallContent } from "@agentclientprotocol/sdk";
import type { Target } from "../../../protocol/common.ts";
import { hasEnded, isStuck, type NodeStatus } from "../../../protocol/enums.ts";
import type { Payload, SessionEvent } from "../../../protocol/events.ts";
import { resolveHint } from "../../../protocol/format/hints.ts";
import { cut, oneLine } from "../../../protocol/format/text.ts";
import { stepOf } from "../../cli/live-view.ts";
import { watchWaiting } from "../../cli/waiting.ts";
import { verbatim } from "./cards.ts";
import { Transcript } from "./transcript.ts";
import type { View } from "./view.ts";

const MAX_RESULT = 4000;
const MAX_PLAN_ENTRIES = 50;
const PLAN_EVERY_MS = 200;

interface Node {
  title: string;
  status: NodeStatus;
}

function planEntry({ title, status }: Node): PlanEntry {
  const plain = status === "pending" || status === "running" || status === "completed";
  return {
    content: plain ? title : `${title}: ${status}`,
    priority: "medium",
    status: status === "completed" ? status : status === "running" ? "in_progress" : "pending",
  };
}

export class Activity {
  /** The instances that have been shown as child sessions, by those sessions' ids. */
  readonly children = new Map<string, { task: string; transcript: Transcript }>();
  readonly #view: View;
  /** The open cards: each one's link to a child session, if any, and the way to stop asking what it waits for. */
  readonly #cards = new Map<string, { link: ToolCallContent[]; stop(): void }>();
  /** Each live run's nodes. */
  readonly #runs = new Map<string, Map<string, Node>>();
  #planTimer: NodeJS.Timeout | undefined;

  constructor(view: View) {
    this.#view = view;
  }

  /** Takes up the work that was under way before this editor came. */
  async catchUp(): Promise<void> {
    const { tasks } = await this.#view.host.call("tasks.list", { session_id: this.#view.id });
    for (const { id, kind, status, task_summary, nodes } of tasks.filter((task) => !hasEnded(task)).reverse()) {
      if (kind === "spawn") this.#open(id, `${nodes[0]?.agent}: ${task_summary}`);
      if (kind !== "dag" || status === "interrupted") continue;
      this.#open(id, task_summary);
      const entries = nodes.map(
        (node) => [node.node_id, { title: `${node.node_id} (${node.agent})`, status: node.status }] as const,
      );
      this.#runs.set(id, new Map(entries));
      this.#sendPlan();
    }
  }

  stop(): void {
    for (const { stop } of this.#cards.values()) stop();
  }

  show(event: SessionEvent): void {
    const { type, payload } = event;
    if (type === "subagent.status") this.#taskChanged(payload);
    else if (type === "dag.run_started" || type === "dag.nodes_added") this.#nodesAdded(payload);
    else if (type === "dag.node_updated") this.#nodeChanged(payload);
    else if (type === "dag.run_completed") this.#runEnded(payload);
    else if ("turn_id" in payload && payload.turn_id && payload.target) {
      const task = payload.turn_id.split(".", 1).join();
      if (this.#view.can.subagents) this.#inChild(payload.target, task, event);
      if (type === "tool.start") this.#note(task, stepOf(payload.name, payload.arguments));
      if (type === "notice") this.#note(task, payload.text);
    }
  }

  #send(update: Parameters<View["outbox"]["send"]>[1]): void {
    this.#view.outbox.send(this.#view.id, update);
  }

  #open(toolCallId: string, title: string): void {
    if (this.#cards.has(toolCallId)) return;
    const tell = (text: string) => this.#note(toolCallId, text || "running");
    this.#cards.set(toolCallId, { link: [], stop: watchWaiting(this.#view.host.client, { id: toolCallId }, tell) });
    this.#send({
      sessionUpdate: "tool_call",
      toolCallId,
      title: oneLine(title, 200),
      kind: "think",
      status: "in_progress",
    });
  }

  #note(toolCallId: string, text: string): void {
    const link = this.#cards.get(toolCallId)?.link;
    if (link) this.#send({ sessionUpdate: "tool_call_update", toolCallId, content: [...link, verbatim(text)] });
  }

  #close(toolCallId: string, outcome: { status: string }, text: () => Promise<string>): void {
    const card = this.#cards.get(toolCallId);
    if (!card) return;
    this.#cards.delete(toolCallId);
    card.stop();
    const status = outcome.status === "completed" ? "completed" : "failed";
    this.#send(async (): Promise<SessionUpdate> => {
      const all = await text().catch(() => outcome.status);
      const shown = all.length > MAX_RESULT ? `${cut(all, MAX_RESULT)}\n… rookery logs ${toolCallId}` : all;
      return { sessionUpdate: "tool_call_update", toolCallId, status, content: [...card.link, verbatim(shown)] };
    });
  }

  #taskChanged(task: Payload<"subagent.status">): void {
    const { task_id, agent, instance, label, status, error } = task;
    this.#open(task_id, `${instance ? `${agent}/${instance}` : agent}: ${label}`);
    if (hasEnded(task))
      this.#close(
        task_id,
        task,
        async () => error ?? (await this.#view.host.client.call("task.wait", { task_id })).output ?? status,
      );
    else if (error) this.#note(task_id, `${error}\nTo decide: ${resolveHint(task_id)}`);
  }

  #nodesAdded({ run_id, nodes, task_summary }: Payload<"dag.nodes_added"> & { task_summary?: string }): void {
    this.#open(run_id, task_summary ?? run_id);
    const known = this.#runs.getOrInsert(run_id, new Map());
    for (const { id, subagent, node_summary } of nodes)
      known.set(id, { title: `${oneLine(node_summary || id)} (${subagent})`, status: "pending" });
    this.#planTimer ??= setTimeout(() => this.#sendPlan());
  }

  #nodeChanged({ run_id, node, status, error }: Payload<"dag.node_updated">): void {
    const known = this.#runs.get(run_id)?.get(node);
    if (!known) return;
    known.status = status;
    if (isStuck(known)) this.#note(run_id, `${node} needs a decision: ${error}`);
    this.#planTimer ??= setTimeout(() => this.#sendPlan(), PLAN_EVERY_MS);
  }

  #runEnded(run: Payload<"dag.run_completed">): void {
    const { run_id, status, summary, error, files, dir } = run;
    for (const file of files) this.#nodeChanged({ ...file, run_id });
    this.#sendPlan();
    this.#runs.delete(run_id);
    const headline = `${status}: ${summary.completed} of ${summary.total} completed`;
    this.#close(run_id, run, async () => [headline, error, dir].filter(Boolean).join("\n"));
  }

  /** A plan is sent whole each time, so a large run shows only what runs, or has gone wrong, or comes next. */
  #sendPlan(): void {
    clearTimeout(this.#planTimer);
    this.#planTimer = undefined;
    let nodes = [...this.#runs.values()].flatMap((run) => [...run.values()]);
    const rank = ({ status }: Node) => ["pending", "completed"].indexOf(status);
    if (nodes.length > MAX_PLAN_ENTRIES) nodes = nodes.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_PLAN_ENTRIES);
    this.#send({ sessionUpdate: "plan", entries: nodes.map(planEntry) });
  }

  #inChild(target: Target, task: string, event: SessionEvent): void {
    const { type, payload } = event;
    const title = `${target.agent}/${target.handle}`;
    const sessionId = `${this.#view.id}/${title}`;
    const tell = (state: StateUpdate) =>
      this.#send({ sessionUpdate: "subagent_update", sessionId, title, capabilities: { cancel: {} }, state });
    if (type === "message.start" || !this.children.has(sessionId)) tell({ state: "running" });
    const transcript = this.children.get(sessionId)?.transcript ?? new Transcript(this.#view, sessionId);
    this.children.set(sessionId, { task, transcript });
    const link = this.#cards.get(task)?.link;
    if (link && !link.length) {
      link.push({ type: "session", sessionId });
      this.#send({ sessionUpdate: "tool_call_update", toolCallId: task, content: link });
    }
    if (type === "message.start" || type === "message.injected") transcript.heard(payload.content);
    transcript.show(event);
    if (type === "message.complete") tell({ state: "idle", stopReason: "end_turn" });
    else if (type === "error" && payload.reason === "cancelled") tell({ state: "idle", stopReason: "cancelled" });
    else if (type === "error")
      tell({ state: "idle", stopReason: "error", error: { code: payload.code, message: payload.detail } });
  }
}
