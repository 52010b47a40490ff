// The vocabulary that the host, the wire and every client share. No schemas here: clients start without zod.

/** Permission modes, narrowest first. */
export const MODES = ["read-only", "ask", "edit", "full"] as const;
export type Mode = (typeof MODES)[number];

export const TASK_STATUSES = [
  "queued",
  "running",
  "interrupted",
  "exception",
  "completed",
  "failed",
  "cancelled",
] as const;
export type TaskStatus = (typeof TASK_STATUSES)[number];

export const RUN_STATUSES = ["queued", "running", "paused", "interrupted", "completed", "failed", "stopped"] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

export const NODE_STATUSES = [
  "pending",
  "running",
  "interrupted",
  "exception",
  "completed",
  "failed",
  "skipped",
  "cancelled",
] as const;
export type NodeStatus = (typeof NODE_STATUSES)[number];

export const EFFORT_TIERS = ["low", "medium", "high"] as const;

export const effortChoices = () => EFFORT_TIERS.map((id) => ({ id, name: `${id} effort` }));

export const RECEIPTS = ["read", "delivered", "unread"] as const;
export type Receipt = (typeof RECEIPTS)[number];

export const APPROVAL_CHOICES = ["allow", "allow_session", "allow_project", "deny", "deny_stop"] as const;
export type ApprovalChoice = (typeof APPROVAL_CHOICES)[number];

export function hasEnded({ status }: { status: string }): boolean {
  return (
    status === "completed" ||
    status === "failed" ||
    status === "cancelled" ||
    status === "stopped" ||
    status === "skipped"
  );
}

/** It can't go on until someone decides. */
export function isStuck({ status }: { status?: string }): boolean {
  return status === "interrupted" || status === "exception";
}

/** A roster entry that is wanted, and can't be used as it is. */
export function needsFixing({ enabled, probe_status }: { enabled: boolean; probe_status: string }): boolean {
  return enabled && (probe_status === "missing" || probe_status === "attention");
}

export function questionIdOf(question: { approval_id: string } | { request_id: string }): string {
  return "approval_id" in question ? question.approval_id : question.request_id;
}

export const USAGE_GROUPS = ["agent", "model", "day", "session"] as const;

export const isRunId = (id: string) => /-r[0-9a-z]+$/.test(id);

/** Task, run and question ids start with their session's id, so each can be found by itself. */
export function sessionIdOf(id: string): string {
  return id.split("-", 1).join("");
}

export const STEER_REPLIES = {
  injected: "Injected into the running turn.",
  no_turn: "No turn is running, so nothing was sent. Send it as a turn if you still want it.",
  unsupported: "This agent can't be steered, so nothing was sent. Queue it as a turn, or cancel this one.",
};

export const POOL_NAME = /^[\w-]{1,64}$/;
/** In place of a pool's name: whichever has room. */
export const ANY_POOL = "*";
