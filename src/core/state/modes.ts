import type { Config } from "../../../protocol/config.ts";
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
  return action.kind === "edit" && !action.guarded ? "edit" : `${action.kind}:${action.subject}`;
}

function configAllows({ kind, subject }: Action, allow: Config["allow"]): boolean | undefined {
  if (kind === "shell") return allow?.commands?.includes(subject);
  if (kind === "tool") return allow?.tools?.includes(subject);
  return kind === "network" && URL.canParse(subject) && allow?.hosts?.includes(new URL(subject).host);
}

export function evaluatePolicy(
  action: Action,
  mode: Mode,
  permits: ReadonlySet<string>,
  config: Config,
): "allow" | "ask" | "deny" {
  if (mode === "full") return "allow";
  if (mode === "read-only") return "deny";
  if (mode === "edit" && action.kind === "edit" && !action.guarded) return "allow";
  return permits.has(sessionGrant(action)) || configAllows(action, config.allow) ? "allow" : "ask";
}
