// Tells a missing, an outdated and a logged-out agent apart, without calling its model.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../protocol/errors.ts";
import type { AgentEnv, Probe } from "../../core/session/backend.ts";
import { isOlder, presetOf } from "../vendors/presets.ts";
import { type AgentProcess, NotInstalled, Refused } from "./agent-process.ts";
import type { Offer } from "./config-options.ts";
import { dialectOf } from "./steering.ts";

const LOGIN_NEWS_MS = 5000;

/** What a new session would offer, from one that is opened only to see that. */
export async function sampleOffer(process: AgentProcess, { workdir }: AgentEnv): Promise<Offer> {
  const { agentCapabilities } = await process.ready;
  const offer = await process.starting<Offer & { sessionId: string }>("session/new", {
    cwd: workdir,
    mcpServers: [],
    _meta: process.sessionMeta,
  });
  if (agentCapabilities?.sessionCapabilities?.close)
    await process.starting("session/close", { sessionId: offer.sessionId }).catch(() => {});
  return offer;
}

/** Most agents say that they are logged out only when a session is opened, which `thorough` does. */
export async function examine(process: AgentProcess, agentEnv: AgentEnv<"acp">, thorough: boolean): Promise<Probe> {
  const preset = presetOf(agentEnv.agent);
  let steerable = false;
  try {
    const greeting = await process.ready;
    steerable = Boolean(dialectOf(greeting, preset));
    const { name = "It", version = "" } = greeting.agentInfo ?? {};
    if (preset && isOlder(version, preset.npm.version)) {
      const detail = `Outdated: ${preset.title} answers as version ${version || "unknown"}, and Rookery is tested with ${preset.npm.version}. Run \`rookery agents add ${agentEnv.agent.preset}\`.`;
      return { status: "attention", detail, steerable };
    }
    if (thorough) await sampleOffer(process, agentEnv);
    if (
      thorough &&
      preset?.announcesLogin &&
      (await Promise.race([process.loggedOut.promise, sleep(LOGIN_NEWS_MS, false, { ref: false })]))
    )
      return { status: "attention", detail: `Logged out. ${preset.login}`, steerable };
    return { status: "ready", detail: `${`${preset?.title ?? name} ${version}`.trim()} answered.`, steerable };
  } catch (error) {
    const loggedOut = error instanceof Refused && error.needsLogin;
    const detail = loggedOut ? `Logged out. ${preset?.login ?? error.message}` : messageOf(error);
    return { status: error instanceof NotInstalled ? "missing" : "attention", detail, steerable };
  }
}
