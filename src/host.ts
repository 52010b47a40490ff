// The one place where the parts are wired together.

import { rmSync } from "node:fs";
import type { Config, ConfigFile } from "../protocol/config.ts";
import type { Notification } from "../protocol/events.ts";
import type { Call } from "../protocol/methods.ts";
import { homeIdentity, resolveHome, type ServeFile } from "../protocol/serve-file.ts";
import { VERSION } from "../protocol/version.ts";
import { Home, writeDurably } from "../records/home.ts";
import { lockHome } from "../records/lock.ts";
import { Backends } from "./agents/backends.ts";
import { loadAgentFiles } from "./agents/files/load.ts";
import { buildSetup } from "./agents/roster.ts";
import type { Environment } from "./config/environment.ts";
import { checkConfig, loadConfig } from "./config/load.ts";
import { Trust } from "./config/trust.ts";
import { isBusy } from "./core/lifecycle/session-index.ts";
import { Sessions } from "./core/lifecycle/session-manager.ts";
import type { Services } from "./core/session/services.ts";
import { Slots } from "./core/session/slots.ts";
import { review } from "./core/task/verify.ts";
import { RunningTurns } from "./core/turn/turn.ts";
import { cluster } from "./features/cluster/index.ts";
import type { Feature } from "./features/feature.ts";
import { mcpClient } from "./features/mcp-client/index.ts";
import { mcpServer } from "./features/mcp-server/index.ts";
import { notify } from "./features/notify/index.ts";
import { oncall } from "./features/oncall/index.ts";
import { projectSetup } from "./features/project-setup/index.ts";
import { research } from "./features/research/index.ts";
import { rewind } from "./features/rewind/index.ts";
import { sandbox } from "./features/sandbox/index.ts";
import { schedules } from "./features/schedules/index.ts";
import { search } from "./features/search/index.ts";
import { slashWorkflows } from "./features/slash-workflows/index.ts";
import { tracing } from "./features/tracing/index.ts";
import { workspaces } from "./features/workspaces/index.ts";
import { openLog } from "./lib/log.ts";
import { Processes } from "./lib/processes.ts";
import { type Clock, SYSTEM_CLOCK, Timers } from "./lib/timers.ts";
import { drivers } from "./runs/drivers.ts";
import { RunManager } from "./runs/run-manager.ts";
import { Credentials } from "./server/credentials.ts";
import { dispatch, methodHandlers } from "./server/dispatch.ts";
import type { Listener } from "./server/http.ts";
import type { HostParts, Peer } from "./server/request.ts";
import { Nonces } from "./server/sign-in.ts";
import { slashCommandsWith } from "./server/slash.ts";
import { toolRegistry } from "./tools/registry.ts";

export type { AgentFunction, ConfigFile, FlowFunction, FunctionCall } from "../protocol/config.ts";
export { RookeryError } from "../protocol/errors.ts";
export type { Notification, SessionEvent } from "../protocol/events.ts";
export type { MethodName, Params, Result } from "../protocol/methods.ts";

/** Each hook runs in this order. Tracing comes first, so that it sees all that the others resume. */
const FEATURES: Feature[] = [
  tracing,
  { attach: (session) => session.service(RunManager).attach(drivers) },
  notify,
  rewind,
  workspaces,
  sandbox,
  oncall,
  schedules,
  research,
  cluster,
  mcpClient,
  mcpServer,
  slashWorkflows,
  projectSetup,
  search,
];

export interface HostOptions {
  /** `$ROOKERY_HOME` or `~/.rookery` if left out. */
  home?: string;
  /** Laid over the config files. Only here can an agent be a `function`. */
  config?: ConfigFile;
  /** Where keys are looked up, and what child processes inherit. `process.env` if left out. */
  env?: Environment;
  /** Also serve the WebSocket, on this port (0: any free one) or else the usual one. */
  listen?: boolean | { port?: number };
  /** The time that entries, schedules and campaigns go by. For tests. */
  clock?: Clock;
}

export interface Host {
  /** The same methods as on the wire, without a socket. */
  readonly call: Call;
  /** The WebSocket's address and token, if it listens. */
  readonly server: ServeFile | undefined;
  /** Hears what `turn.subscribe` sends. Returns the way to stop. */
  onNotification(listener: (notification: Notification) => void): () => void;
  /** It has no running work and no client. */
  readonly idle: boolean;
  /** Suspends all work and ends every child process. The next host on this home resumes it. */
  close(): Promise<void>;
  readonly closed: Promise<void>;
}

/** What makes a host the engine of `rookery worker`. */
interface WorkerRole {
  /** Where its files go. The config is still the home's. */
  state: string;
  /** The one project whose config counts. */
  workdir: string;
  adjust(config: Config): Config;
  wired(parts: HostParts): void;
}

export async function createHost(options: HostOptions = {}, worker?: WorkerRole): Promise<Host> {
  const embedded = checkConfig({ value: options.config, locate: () => "config" });
  const env = options.env ?? process.env;
  const clock = options.clock ?? SYSTEM_CLOCK;
  const configHome = new Home(resolveHome(options.home));
  const home = worker ? new Home(configHome.root, worker.state) : configHome;
  const log = openLog(home.file("host.log"));
  const trust: Trust = new Trust(configHome, (notice) => sessions.report(notice));
  const { cluster } = loadConfig(configHome, trust, undefined, embedded).config;
  const backends = new Backends();
  const processes = new Processes(worker?.state ?? home.root, log);
  const slots = new Slots();
  const listeners = new Set<(notification: Notification) => void>();
  let server: (ServeFile & { listener: Listener; credentials: Credentials }) | undefined;
  const tools = toolRegistry(FEATURES);
  const agentTypes = FEATURES.flatMap((feature) => feature.agentTypes ?? []);

  function setup(sessionWorkdir: string | undefined, sessionEnv: Environment, readAgents = loadAgentFiles) {
    const workdir = worker?.workdir ?? sessionWorkdir;
    const { config: read, hostLimits, files } = loadConfig(configHome, trust, workdir, embedded);
    const config = { ...(worker?.adjust(read) ?? read), cluster };
    slots.resize(hostLimits.concurrency);
    const types = [...agentTypes, ...readAgents({ home: configHome.root, workdir, env: sessionEnv }, files)];
    return buildSetup(home, config, sessionEnv, files, types);
  }

  const services: Services = {
    home,
    log,
    processes,
    slots,
    trust,
    review,
    hooks: FEATURES.flatMap((feature) => feature.hooks ?? []),
    timers: new Timers(clock, log),
    now: clock.now,
    backend: (kind) => backends.get(kind),
    release: (conversation) => backends.release(conversation),
    setup,
    credentials: (scope): Record<string, string> =>
      server
        ? {
            ROOKERY_URL: server.url,
            ROOKERY_TOKEN: server.credentials.tokenFor(scope),
            ROOKERY_SESSION: scope.sessionId,
          }
        : {},
  };
  const sessions: Sessions = new Sessions(services, env, (session) => {
    session.service(RunningTurns).toolsFor = async (turn) =>
      (await import("./tools/turn-tools.ts")).toolsFor(turn, tools, FEATURES);
    for (const feature of FEATURES) feature.attach?.(session, parts);
  });
  const embedder: Peer = {
    scope: undefined,
    subscriptions: new Map(),
    backlog: () => undefined,
    notify(notification) {
      for (const listener of listeners) {
        try {
          listener(notification);
        } catch (error) {
          log.error({ err: error }, "a notification listener threw");
        }
      }
    },
  };
  const call = ((method: string, params?: unknown) => dispatch(parts, embedder, method, params)) as Call;
  const parts: HostParts = {
    services,
    sessions,
    // Agent files have no say in the config, so a start doesn't read them.
    config: setup(undefined, env, () => []).config,
    isWorker: Boolean(worker),
    handlers: methodHandlers(
      FEATURES.flatMap((feature) => feature.methods ?? []),
      tools,
    ),
    tools,
    slashCommands: slashCommandsWith(FEATURES.map((feature) => feature.slashCommands ?? {})),
    nonces: new Nonces(),
    env,
    call,
    shutDown: () => void close(),
  };

  const { messageBytes } = parts.config.limits;
  const lock = lockHome(home);
  let closing: Promise<void> | undefined;
  const { promise: closed, resolve: markClosed } = Promise.withResolvers<void>();

  function close(): Promise<void> {
    closing ??= (async () => {
      if (server) rmSync(home.file("serve.json"), { force: true });
      await sessions.stop().catch((error) => log.error({ err: error }, "could not update the session index"));
      const stopping = Promise.allSettled(FEATURES.map(async (feature) => feature.stop?.(parts)));
      await server?.listener.close();
      await backends.close();
      await processes.endAll();
      lock.release();
      for (const stopped of await stopping)
        if (stopped.status === "rejected") log.error({ err: stopped.reason }, "a feature failed to stop");
    })().finally(markClosed);
    return closing;
  }

  try {
    for (const feature of FEATURES) await feature.start?.(parts);
    const added = await Promise.all(FEATURES.flatMap((feature) => feature.backend?.(parts) ?? []));
    if (lock.afterCrash) await processes.reapOrphans();
    if (options.listen) {
      const credentials = new Credentials(home);
      const port = options.listen === true ? undefined : options.listen.port;
      const routes = FEATURES.flatMap((feature) => feature.routes ?? []);
      const listener = await (await import("./server/http.ts")).listen(parts, credentials, {
        port,
        messageBytes,
        routes,
      });
      server = {
        url: listener.url,
        token: credentials.token,
        pid: process.pid,
        version: VERSION,
        listener,
        credentials,
      };
    }
    for (const { kind, create } of added) backends.put(kind, create());
    sessions.start();
    worker?.wired(parts);
    const address = server && { url: server.url, token: server.token, pid: server.pid, version: server.version };
    if (address) writeDurably(home.file("serve.json"), JSON.stringify({ ...address, home: homeIdentity(home.root) }));
    return {
      call,
      server: address,
      close,
      closed,
      get idle() {
        return !server?.listener.clients() && !sessions.open.some(({ state }) => isBusy(state) || state.standing.size);
      },
      onNotification(listener) {
        listeners.add(listener);
        return () => listeners.delete(listener);
      },
    };
  } catch (error) {
    await close();
    throw error;
  }
}
