import { MODES, type Mode } from "../../../protocol/enums.ts";
import type { Access, Action } from "./entries.ts";

export function isWider(mode: Mode, than: Mode): boolean {
  return MODES.indexOf(mode) > MODES.indexOf(than);
}

export function narrower(mode: Mode, other: Mode | undefined): Mode {
  return other && isWider(mode, other) ? other : mode;
}

export function widest(modes: readonly (Mode | undefined)[]): Mode {
  return MODES.findLast((mode) => modes.includes(mode)) ?? "read-only";
}

/** Worked out at each use, so that changing a session's mode reaches work that is already running. */
export function modeOf(access: Access, sessionMode: Mode): Mode {
  return access.granted && access.cap ? access.cap : narrower(sessionMode, access.cap);
}

/** What `allow_session` on this action covers: all edits in the workdir, or that exact thing. */
export function sessionGrant(action: Action): string {
  // Approval to run a command in the sandbox is none to run it outside.
  if (action.sandboxed) return `sandboxed:${action.subject}`;
  return action.kind === "edit" && !action.guarded ? "edit" : `${action.kind}:${action.subject}`;
}
