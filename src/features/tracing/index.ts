import type { HostParts } from "../../server/request.ts";
import type { Feature } from "../feature.ts";
import { wantsTraces } from "./settings.ts";
import type { Tracing } from "./tracing.ts";

const running = new WeakMap<HostParts, Tracing | undefined>();

export const tracing: Feature = {
  async start(host) {
    // What a worker does is traced by the host that it works for.
    if (wantsTraces() && !host.isWorker)
      running.set(host, await (await import("./tracing.ts")).Tracing.start(host.sessions));
  },
  attach: (session, host) => running.get(host)?.attach(session),
  stop: (host) => running.get(host)?.close(),
};
