import type { Target } from "./common.ts";
import { RookeryError } from "./errors.ts";

/** The host agent's handle. No user's handle can start with `@`. */
export const HOST_HANDLE = "@host";
export const HOST_TARGET: Target = { agent: "host", handle: HOST_HANDLE };

/** Reads an instance's address as people type it. */
export function parseTarget(text: string): Target {
  if (text === "host") return HOST_TARGET;
  const [, agent, handle] = /^([^/]+)\/([^/]+)$/.exec(text) ?? [];
  if (agent && handle) return { agent, handle };
  throw new RookeryError("invalid_params", `"${text}" is not AGENT/HANDLE. \`ps\` lists the instances.`);
}
