import type { AgentContext, ClientCapabilities } from "@agentclientprotocol/sdk";
import type { LastingHost } from "../host-connection.ts";
import type { Outbox } from "./outbox.ts";

/** The two ends that `rookery acp` stands between. */
export interface Link {
  readonly host: LastingHost;
  readonly editor: AgentContext;
  readonly can: ClientCapabilities;
  /** The client is another Rookery, whose prompts may be a model's. */
  readonly nested: boolean;
}

/** One session, as the parts that show it see it. */
export interface View extends Link {
  readonly id: string;
  readonly cwd: string;
  readonly outbox: Outbox;
}
