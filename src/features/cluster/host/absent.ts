import type { Backend } from "../../../core/session/backend.ts";

/** Replaces the cluster on a host that has none configured, so that the NATS client is never loaded. */
export const absentBackend: Backend<"remote"> = {
  cancelGraceMs: 0,
  steerable: () => false,
  probe: async ({ agent }) => ({ status: "attention", detail: agent.unavailable ?? "", steerable: false }),
  run: ({ agent }) => Promise.reject(new Error(agent.unavailable)),
};
