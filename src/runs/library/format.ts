// A workflow format is a parser that yields a driver's input. It has no scheduler of its own.
import type { Mode } from "../../../protocol/enums.ts";
import type { Document } from "../../config/document.ts";
import type { Session } from "../../core/session/session.ts";
import type { Access } from "../../core/state/entries.ts";
import type { RunPlan } from "../driver.ts";

/** Whether a reference to a workflow is a file's path, and not a name in the library. */
export const isPath = (reference: string) => /\.(jsonc?|ya?ml|m?js|md)$/i.test(reference);

export interface WorkflowFile {
  /** The name that it is found by. */
  name: string;
  path: string;
  text: string;
  /** Set for JSON and YAML. */
  document?: Document;
}

export interface WorkflowArguments {
  /** The run's one text argument. */
  input?: string;
  args?: unknown;
}

/** `checkOnly` is for a workflow whose arguments will only be known when its turn comes. */
export type InnerArguments = WorkflowArguments & { checkOnly?: boolean };

export interface Invocation extends WorkflowArguments {
  session: Session;
  /** What the run will be allowed. */
  access: Access;
  /** It is only being looked at, so an argument that is missing is no problem. */
  checkOnly: boolean;
  /** Reads a workflow that this one names, to see what it takes. */
  find(reference: string): Promise<{ format: string; workflow: Workflow }>;
  /** Plans a workflow that this one names, of any format. A cycle of references is refused with its path. */
  plan(reference: string, given?: InnerArguments): Promise<WorkflowPlan>;
}

export interface WorkflowPlan<Definition = unknown> extends RunPlan<Definition> {
  /** The agents that it is known to use. */
  agents?: string[];
  /** The mode of each node that is not read-only, for a dry run. */
  modes?: Record<string, Mode>;
  /** A mode to ask the user for once, before it starts, if the starter's is narrower. */
  grant?: Mode;
  /** The user must agree before it starts, whatever it may do. */
  confirm?: boolean;
  /** Where the user can read it, if `source` is no real file. */
  readAt?: string;
  notices?: string[];
  /** With `checkOnly`: the arguments that it can't start without. */
  gaps?: string[];
}

export interface Workflow {
  /** The name in the file, if it gives one. */
  name?: string;
  description?: string;
  /** Its arguments as a JSON Schema, for forms and for models. A closed one says that it needs no text beside them. */
  argsSchema?: Record<string, unknown>;
  /** It takes `args` and no `input`. */
  refusesText?: boolean;
  /** Checks it against the session and the arguments, and starts nothing. Throws a refusal with file and line. */
  plan(invocation: Invocation): WorkflowPlan | Promise<WorkflowPlan>;
}

export interface Format {
  name: string;
  claims(file: WorkflowFile): boolean;
  /** Import the parser in here, so that it loads on first use. Throws a refusal with file and line. */
  parse(file: WorkflowFile): Promise<Workflow>;
}
