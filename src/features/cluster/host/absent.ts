import type { Backend } from "../../../core/session/backend.ts";

/** Stands where the cluster would, on a host that has none, so that nothing of NATS is loaded. */
export const absentBackend: Backend<"remote"> = {
  cancelGraceMs: 0,
  steerable: () => false,
  probe: async ({ agent }) => ({ status: "attention", detail: agent.unavailable ?? "", steerable: false }),
  run: ({ agent }) => Promise.reject(new Error(agent.unavailable)),
};
