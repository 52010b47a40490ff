// What the user has allowed beyond a session's mode, and how it is taken back.
import { hash } from "node:crypto";
import { grantText } from "../../../protocol/format/grant.ts";
import type { Action } from "../state/entries.ts";
import { isWider, modeOf } from "../state/modes.ts";
import { lineage, type State } from "../state/state.ts";

const idOf = (permit: string) => hash("sha256", permit).slice(0, 8);

function describe(permit: string): string {
  const [kind, ...subject] = permit.split(":");
  return grantText({ kind: kind as Action["kind"], guarded: subject.length > 0, command: subject.join(":") });
}

export function grantsOf(state: State): { id: string; description: string }[] {
  const raised = [...state.open].filter(
    ({ facts, parent }) => isWider(modeOf(facts, state.mode), state.mode) && !parent?.facts.granted,
  );
  return [
    ...[...state.allowed].map((permit) => ({ id: idOf(permit), description: describe(permit) })),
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
