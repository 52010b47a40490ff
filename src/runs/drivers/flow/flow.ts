// The flow driver's input. It is stored with the run, with variables filled in and references inlined.
import type { Mode } from "../../../../protocol/enums.ts";
import type { WorkerRequest } from "../../driver.ts";

/** The tag of what a flow was given. */
export const INPUT = "input";

/** Text or any other JSON. */
export interface Content {
  value: unknown;
  /** An image or a PDF, which only an agent gets to see. `value` then describes it. */
  file?: string;
}

export interface Message extends Content {
  /** The node that made it. This survives forwarding, unlike the tag that filters select by. */
  from: string;
}

export type Fields = Record<string, unknown>;

/** Who answers an agent node or a router. */
export type Worker = Omit<WorkerRequest, "prompt">;

export interface McpCallee {
  kind: "mcp";
  name: string;
  server: string;
  tool: string;
  /** The JSON Schema of each argument. */
  takes: Fields;
}

export type Callee =
  | McpCallee
  | { kind: "builtin"; name: string }
  | { kind: "file"; name: string; path: string; source: string }
  | { kind: "library"; name: string };

interface Selecting {
  /** Left out, it selects all messages. */
  filter?: string[];
}

export interface AgentNode extends Selecting {
  kind: "agent";
  worker: Worker;
}

export interface FunctionNode extends Selecting {
  kind: "function";
  callee: Callee;
  prefilled?: Fields;
}

export interface SubFlowNode extends Selecting {
  kind: "flow";
  flow: Flow;
  /** The file that it was inlined from. */
  source?: string;
}

/** A saved workflow of another format. */
export interface WorkflowNode extends Selecting {
  kind: "workflow";
  reference: string;
  args?: Fields;
  /** The arguments that it declares. Forwarded JSON can give these. */
  params?: string[];
  /** Which of the forwarded messages are its text input: all, those that aren't JSON objects, or none. */
  text: "all" | "plain" | "none";
  /** The widest mode that it is known to use. */
  widest: Mode;
}

export interface IteratorNode extends Selecting {
  kind: "iterator";
  each: string;
  keepAll: boolean;
}

export type FlowNode = AgentNode | FunctionNode | SubFlowNode | WorkflowNode | IteratorNode;

export interface FieldRouter extends Selecting {
  kind: "field";
  name: string;
  field: string;
  routes: Record<string, string>;
  otherwise?: string;
}

export interface ModelRouter extends Selecting {
  kind: "model";
  name: string;
  worker: Worker;
  /** What each target is for. */
  options: Record<string, string>;
  /** How many of the latest messages it reads. */
  window?: number;
}

export type Router = FieldRouter | ModelRouter;

export interface Edge {
  to: string[];
  router?: Router;
}

export interface Flow {
  nodes: Record<string, FlowNode>;
  start: string;
  end: string[];
  /** By the node that they leave. An end node has none. */
  edges: Record<string, Edge>;
  maxSteps: number;
  variables: Fields;
}

export interface FlowRun {
  flow: Flow;
  input: Message[];
}
