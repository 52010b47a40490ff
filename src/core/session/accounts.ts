// A restarted host has only its own keys, which may be somebody else's than a session's client had.
import { accountsOf } from "../../config/environment.ts";
import { agentsNamed } from "./services.ts";
import type { Session } from "./session.ts";

/** The variables by which this host would send these agents' work to another account than the session's client chose. */
export function changedAccounts(session: Session, names: Iterable<string>): string[] {
  const { accounts } = session.state;
  if (!accounts) return [];
  try {
    const now = accountsOf(session.env, session.setup.config, session.id);
    const agents = agentsNamed(session.setup, names);
    const matters = (variable: string) =>
      agents.some((agent) => agent.kind === "builtin" || ("passEnv" in agent && agent.passEnv?.includes(variable)));
    return Object.keys({ ...accounts, ...now }).filter(
      (variable) => accounts[variable] !== now[variable] && matters(variable),
    );
  } catch {
    // With a broken config no task gets as far as a model.
    return [];
  }
}
