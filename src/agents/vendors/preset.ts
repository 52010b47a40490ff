import type { SandboxNeeds } from "../../../protocol/config.ts";
import type { Mode } from "../../../protocol/enums.ts";
import type { Environment } from "../../config/environment.ts";
import type { Owner } from "../../config/locations.ts";
import type { AgentEnv } from "../../core/session/backend.ts";

/** What is added to an agent's launch and to each of its sessions. */
export interface Additions {
  args?: string[];
  env?: Record<string, string>;
  sessionMeta?: Record<string, unknown>;
}

/** All that is particular to one vendor's ACP agent. */
export interface Preset {
  title: string;
  command: string;
  args: string[];
  /** What `rookery agents add` installs: the version that `npm run test:agents` runs. */
  npm: { name: string; version: string };
  /** The vendor's own program, where ACP takes an adapter beside it. */
  adapts?: string;
  /** What it finds in a project by itself: instruction files, in lower case, and the skills of these tools. */
  reads: { instructions: string[]; skills: Owner[] };
  /** What to do when it is logged out. */
  login: string;
  /** It opens sessions while logged out, and only says so in an `auth/status_update`. */
  announcesLogin?: boolean;
  /** Its own vendor's API keys. It gets them only if it has neither a login nor a cloud. */
  apiKeys: string[];
  /** The variable that says where those keys are sent. */
  baseUrl?: string;
  /** Secrets that are meant for it alone, and that it always gets. */
  passEnv?: string[];
  /** Those of `passEnv` that outrank a login. */
  gatewayTokens?: string[];
  /** Whether its own files hold a login that it will use. */
  isLoggedIn(env: Environment): boolean;
  /** The cloud that the user has set it to use, and the secrets which that takes. */
  cloud?(env: Environment): { name: string; secrets: string[] } | undefined;
  /** Variables by which it would take itself for part of another session of its own. */
  unsetEnv?: string[];
  /** What it needs in the sandbox. Left out, it can't run there. */
  sandbox?: SandboxNeeds;
  /** Its own mode in which it asks before any change, and one for `full` if that is not to be used there too. */
  startMode: { asking: string; full?: string };
  /** The narrowest of Rookery's modes that each of its own stays within. Any other needs `full`. */
  modes: Record<string, Mode>;
  /** Variables that it gets in every mode, given those that it would have had. */
  env?(given: Record<string, string>): Record<string, string>;
  /** What each of its sessions is opened with, in every mode. */
  sessionMeta?: Record<string, unknown>;
  /** Below `full`: keeps allow-lists in its own settings from skipping the question. */
  restrain?(agentEnv: AgentEnv): Additions;
  /** A way of steering that it doesn't advertise. */
  steering?: "second-prompt" | "drain";
  /** All sessions of a process see each one's MCP servers, and so its credential. */
  sharesMcpServers?: boolean;
  /** A process keeps others out of a session for a while after closing it. */
  locksSessions?: boolean;
  /** Why it may not take Rookery's tools. */
  withoutTools?: string;
  /** A cancelled turn's command goes on until its session is closed. */
  closeAfterCancel?: boolean;
  /** Whether an update's `_meta` says that the turn failed, though it will end as if it hadn't. */
  signalsFailure?(meta: Record<string, unknown>): boolean;
}

export const within = (directory: string, names: string) => names.split(" ").map((name) => `${directory}/${name}`);
