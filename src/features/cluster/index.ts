import type { Backend } from "../../core/session/backend.ts";
import type { Feature } from "../feature.ts";
import type { RemoteBackend } from "./host/backend.ts";

/** Stands in on a host that has no cluster, so that nothing of NATS is loaded. */
const absent: Backend<"remote"> = {
  cancelGraceMs: 0,
  steerable: () => false,
  probe: async ({ agent }) => ({ status: "attention", detail: agent.unavailable ?? "", steerable: false }),
  run: ({ agent }) => Promise.reject(new Error(agent.unavailable)),
};

export const cluster: Feature = {
  methods: {
    async "cluster.status"(_params, { host }) {
      const { status } = (await host.services.backend("remote")) as Partial<RemoteBackend>;
      return (await status?.()) ?? { pools: [], workers: [] };
    },
  },
  async backend({ config: { cluster: settings }, isWorker, services, env, sessions }) {
    if (!settings || isWorker) return { kind: "remote", create: () => absent };
    const remote = await import("./host/backend.ts");
    return { kind: "remote", create: () => new remote.RemoteBackend({ settings, services, env, sessions }) };
  },
};
