// What the parts of one flow are read against, and the variables in its prompts.

import type { Mode } from "../../../../protocol/enums.ts";
import { nearest } from "../../../../protocol/format/text.ts";
import { entryOf } from "../../../../protocol/objects.ts";
import type { Diagnostics } from "../../../config/diagnostics.ts";
import { widest } from "../../../core/state/modes.ts";
import { type Fields, INPUT } from "../../drivers/flow/flow.ts";
import { asText } from "../../drivers/flow/memory.ts";
import type { Invocation, WorkflowFile, WorkflowPlan } from "../../library/format.ts";

/** What a whole file asks of its run, sub-workflows included. */
export type Needs = Pick<WorkflowPlan, "grant" | "confirm"> & { agents: Set<string>; notices: string[] };

export type Names = Pick<ReadonlySet<string>, "has">;

export interface Scope {
  invocation: Invocation;
  file: WorkflowFile;
  needs: Needs;
  variables: Fields;
  /** The sub-workflow, this one or one around it, that shuts out the run's variables. */
  sealedBy?: string;
  /** The nodes of the flows around this one. */
  outerNodes: Names;
}

export function askForGrant(needs: Needs, mode: Mode | undefined): void {
  if (mode) needs.grant = widest([needs.grant, mode]);
}

const VARIABLE = /<(\w+)>/g;

/** A `<name>` that the same text closes with `</name>` is markup. */
export function variablesIn(text: string): string[] {
  const closed = new Set(Array.from(text.matchAll(/<\/(\w+)>/g), ([, name]) => name));
  return [...new Set(Array.from(text.matchAll(VARIABLE), ([, name = ""]) => name))].filter((name) => !closed.has(name));
}

export const setItUnder = (sealedBy: string) =>
  `"${sealedBy}" has inherit_variables: false, so set it under its "variables".`;

function reportMissing(name: string, diagnostics: Diagnostics, { variables, sealedBy, invocation }: Scope): void {
  const near = nearest(name, Object.keys(variables));
  const missing = `the variable <${name}> has no value.${near ? ` Did you mean <${near}>?` : ""}`;
  const aside = name === INPUT ? " Sub-workflows don't inherit this one, and an agent gets its input anyway." : "";
  if (sealedBy) diagnostics.problem(`${missing} ${setItUnder(sealedBy)}`);
  else diagnostics[invocation.checkOnly ? "notice" : "problem"](`${missing} Give it with --var ${name}=VALUE.${aside}`);
}

/** One pass, so a value is never scanned for variables itself. */
export function fillIn(text: string, diagnostics: Diagnostics, scope: Scope): string {
  const names = new Set(variablesIn(text));
  for (const name of names) if (entryOf(scope.variables, name) === undefined) reportMissing(name, diagnostics, scope);
  return text.replace(VARIABLE, (token, name: string) => {
    const value = names.has(name) ? entryOf(scope.variables, name) : undefined;
    return value === undefined ? token : asText(value);
  });
}
