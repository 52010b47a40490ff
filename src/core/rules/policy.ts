// Whether an action runs, asks or is refused.
import { resolve } from "node:path";
import type { Config } from "../../../protocol/config.ts";
import type { Mode } from "../../../protocol/enums.ts";
import { realPath } from "../../lib/files.ts";
import { projectGrants } from "../session/grants.ts";
import { type FileScope, pathDenial, sessionScope } from "../session/paths.ts";
import type { Session } from "../session/session.ts";
import type { Action } from "../state/entries.ts";
import { sessionGrant } from "../state/modes.ts";
import { allowsCommand, commandDenial } from "./commands.ts";
import { matchingHost, matchingPath } from "./patterns.ts";

export type Ruling = "allow" | "ask" | { denied: string };

function denial({ kind, subject, targets = [subject] }: Action, deny: Config["deny"], scope: FileScope) {
  const denialOf = (target: string): string | undefined => {
    if (kind === "shell") return commandDenial(deny?.commands ?? [], target);
    if (kind === "edit") return pathDenial(scope, target);
    if (kind === "tool") return deny?.tools?.includes(target) ? `"${target}" is in deny.tools` : undefined;
    const host = kind === "network" && matchingHost(deny?.hosts, target, true);
    return host ? `it matches "${host}" in deny.hosts` : undefined;
  };
  return targets.map(denialOf).find(Boolean);
}

function configAllows({ kind, subject, targets, guarded }: Action, allow: Config["allow"], { workdir }: FileScope) {
  if (kind === "tool") return allow?.tools?.includes(subject);
  if (kind === "network") return matchingHost(allow?.hosts, subject) !== undefined;
  if (kind === "shell")
    return targets ? allow?.commands?.includes(subject) : allowsCommand(allow?.commands ?? [], subject);
  if (kind !== "edit" || guarded || !allow?.edits) return false;
  return (targets ?? [subject]).every((path) => matchingPath(allow.edits, workdir, realPath(resolve(workdir, path))));
}

/** True if the action can change nothing but its task's workspace. */
export const isInsideSandbox = ({ kind, guarded, sandboxed }: Action) =>
  sandboxed !== undefined || (kind === "edit" && !guarded);

/** `deny` comes first, then the mode, then what the user has allowed. */
export function evaluatePolicy(session: Session, action: Action, mode: Mode, scope = sessionScope(session)): Ruling {
  const { allow, deny } = session.setup.config;
  const reason = denial(action, deny, scope);
  if (reason) return { denied: `Not allowed: ${reason}.` };
  if (mode === "full" || action.sandboxed === "read") return "allow";
  if (mode === "read-only") return { denied: "Not allowed: this task is read-only." };
  if (mode === "edit" && isInsideSandbox(action)) return "allow";
  const grant = sessionGrant(action);
  const granted = session.state.allowed.has(grant) || projectGrants(session).includes(grant);
  return granted || configAllows(action, allow, scope) ? "allow" : "ask";
}
