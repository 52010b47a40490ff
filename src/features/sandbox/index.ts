import { join } from "node:path";
import { existingDirectory } from "../../core/lifecycle/session-manager.ts";
import { GUARDED_NAMES } from "../../core/session/paths.ts";
import type { Services } from "../../core/session/services.ts";
import type { Feature } from "../feature.ts";
import { HostSandbox } from "./host-sandbox.ts";
import { removePlaceholders } from "./placeholders.ts";

const sandboxes = new WeakMap<Services, HostSandbox>();

export const sandbox: Feature = {
  start: (host) => sandboxes.set(host.services, new HostSandbox(host)),
  hooks: {
    sandbox: (services) => sandboxes.get(services),
    // A power cut leaves them, and so does a kill of the host together with its helper.
    beforeRecovery: ({ state }) => removePlaceholders([...GUARDED_NAMES].map((name) => join(state.workdir, name))),
  },
  methods: {
    async "sandbox.status"(params, request) {
      const { host } = request;
      const session = request.namesSession ? request.session : undefined;
      const workdir = session?.state.workdir ?? (params.workdir && existingDirectory(params.workdir));
      return { problem: await sandboxes.get(host.services)?.problem(workdir, session?.env ?? params.env ?? host.env) };
    },
  },
};
