// What the user has allowed beyond a session's mode, and how it is taken back.
import { hash } from "node:crypto";
import { grantText } from "../../../protocol/format/grant.ts";
import { Registry } from "../../../records/registry.ts";
import type { Action } from "../state/entries.ts";
import { isWider, modeOf } from "../state/modes.ts";
import { lineage, type State } from "../state/state.ts";
import type { Services } from "./services.ts";
import type { Session } from "./session.ts";

const idOf = (permit: string) => hash("sha256", permit).slice(0, 8);

function describe(permit: string): string {
  const [kind, ...subject] = permit.split(":");
  if (kind === "sandboxed") return `${grantText({ kind: "shell", command: subject.join(":") })} in the sandbox`;
  return grantText({ kind: kind as Action["kind"], guarded: subject.length > 0, command: subject.join(":") });
}

/** By working directory. The file is in the home, which no agent may write. */
const registries = new WeakMap<Services, Registry<string[]>>();

const registryOf = ({ services }: Session) =>
  registries.getOrInsertComputed(
    services,
    () => new Registry(services.home.file("grants.json"), (notice) => services.log.warn(notice)),
  );

/** What the user has allowed in every session of this working directory. */
export const projectGrants = (session: Session) => registryOf(session).get(session.state.workdir) ?? [];

export function setProjectGrants(session: Session, permits: readonly string[]): void {
  registryOf(session).update({ [session.state.workdir]: permits.length ? [...new Set(permits)] : undefined });
}

const projectIdOf = (permit: string) => idOf(`project:${permit}`);

export function dropProjectGrants(session: Session, ids: readonly string[]): void {
  const permits = projectGrants(session);
  const kept = permits.filter((permit) => !ids.includes(projectIdOf(permit)));
  if (kept.length < permits.length) setProjectGrants(session, kept);
}

export function grantsOf(session: Session): { id: string; description: string }[] {
  const { state } = session;
  const raised = [...state.open].filter(
    ({ facts, parent }) => isWider(modeOf(facts, state.mode), state.mode) && !parent?.facts.granted,
  );
  return [
    ...[...state.allowed].map((permit) => ({ id: idOf(permit), description: describe(permit) })),
    ...projectGrants(session).map((permit) => ({
      id: projectIdOf(permit),
      description: `${describe(permit)}, always in this project`,
    })),
    ...raised.map(({ id, facts }) => ({ id, description: `the mode ${facts.cap} for "${facts.label}"` })),
  ];
}

/** Drops these grants, or all. Ended work loses its grant too, since it can be run again. */
export function dropGrants(state: State, ids?: readonly string[]): void {
  const isMeant = (id: string) => ids?.includes(id) ?? true;
  for (const permit of state.allowed) if (isMeant(idOf(permit))) state.allowed.delete(permit);
  for (const work of state.work.values())
    if (work.facts.granted && lineage(work).some(({ id }) => isMeant(id))) work.facts.granted = false;
}
