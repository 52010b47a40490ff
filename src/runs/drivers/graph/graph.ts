// What DAGs, step workflows and playbooks all become. It is stored with the run, so it is plain JSON.
import type { Mode } from "../../../../protocol/enums.ts";
import type { WorkerRequest } from "../../driver.ts";
import type { WorkflowArguments } from "../../library/format.ts";
import type { DataTemplate, Template } from "../../template.ts";
import type { Linked } from "./topology.ts";

/** With a generator's id after it, the key of the nodes that it added. */
export const GENERATED = "generated:";

export interface GraphNode extends Linked, Omit<WorkerRequest, "prompt" | "granted"> {
  /** The prompt, or a sub-workflow's text argument. */
  template: Template;
  /** Added to the prompt as JSON, or a sub-workflow's arguments. */
  data?: DataTemplate;
  /** A saved workflow to run in place of an agent. */
  workflow?: string;
  /** JSONLogic. If it doesn't hold, the node is skipped. */
  when?: unknown;
  failFast?: boolean;
  /** A person must agree first, and may then grant `mode`. */
  checkpoint?: { question?: string; mode: Mode };
  /** Its reply adds nodes. */
  generator?: boolean;
  /** How many generators led to it. */
  generation?: number;
}

export interface Graph {
  nodes: GraphNode[];
  /** Nodes start together, once all that ran have ended, and a failure ends the run there. */
  levels?: boolean;
  /** What the run was started with, for templates and conditions. */
  given?: WorkflowArguments;
}
