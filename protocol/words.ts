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

export const RECEIPTS = ["read", "delivered", "unread"] as const;
export type Receipt = (typeof RECEIPTS)[number];

export const APPROVAL_CHOICES = ["allow", "allow_session", "deny", "deny_stop"] as const;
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
