import type { clusterMethods } from "../../../protocol/methods/cluster.ts";
import type { RemoteBackend } from "../../agents/remote/backend.ts";
import type { Handlers } from "../request.ts";

export const clusterHandlers: Handlers<keyof typeof clusterMethods> = {
  async "cluster.status"(_params, { host }) {
    const { status } = (await host.services.backend("remote")) as Partial<RemoteBackend>;
    return (await status?.()) ?? { pools: [], workers: [] };
  },
};
