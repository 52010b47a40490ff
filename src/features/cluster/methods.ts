import type { clusterMethods } from "../../../protocol/methods/cluster.ts";
import type { Handlers } from "../../server/request.ts";
import type { RemoteBackend } from "./host/backend.ts";

export const clusterHandlers: Handlers<keyof typeof clusterMethods> = {
  async "cluster.status"(_params, { host }) {
    const { status } = (await host.services.backend("remote")) as Partial<RemoteBackend>;
    return (await status?.()) ?? { pools: [], workers: [] };
  },
};
