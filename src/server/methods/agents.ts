import type { agentMethods } from "../../../protocol/methods/agents.ts";
import { adapterDirectory } from "../../agents/vendors/discovery.ts";
import { installPreset } from "../../agents/vendors/install.ts";
import { PRESETS } from "../../agents/vendors/presets.ts";
import { findAgent } from "../../core/session/services.ts";
import { Quotas } from "../../core/task/quotas.ts";
import type { Handlers } from "../request.ts";

export const agentHandlers: Handlers<Exclude<keyof typeof agentMethods, "session.set_mcp_servers">> = {
  "subagents.resume"(params, { sessionsInView }) {
    const resumed = sessionsInView.filter((session) => {
      const agent = findAgent(session.setup, params.agent);
      return agent && session.service(Quotas).resume(agent);
    });
    return { resumed: resumed.length > 0 };
  },

  async "subagents.install"({ agent, env }, { host }) {
    await installPreset(host.services, agent, env ?? host.env);
    const { name, version } = PRESETS[agent].npm;
    return { package: `${name}@${version}`, directory: adapterDirectory(host.services.home, agent) };
  },
};
