import { describe } from "vitest";
import { backendContract, CLI_AGENTS, respond } from "../../support/backend-contract.ts";
import { scripted } from "../../support/hosts.ts";
import { mockModel } from "../../support/model.ts";
import { hostConfig, startNats, startWorker } from "./support.ts";

const onWorker = (workerConfig) => async () => {
  const nats = await startNats();
  await startWorker(nats, await workerConfig());
  return hostConfig(nats);
};

describe.each([
  ["acp", true],
  ["none", false],
])("remote: an ACP agent with steering %s", (steering, steerable) => {
  const config = onWorker(() => ({ agents: [scripted("agent", [`--steering=${steering}`])] }));
  backendContract({ stateful: true, steerable, config });
});

// A worker tells an agent that keeps no conversation what was said, so every remote agent is stateful.
describe.each(CLI_AGENTS)("remote: a CLI agent, %s", (_name, agent) => {
  backendContract({ stateful: true, steerable: false, config: onWorker(() => ({ agents: [agent] })) });
});

describe("remote: a builtin agent", () => {
  const agents = [{ name: "agent", kind: "builtin" }];
  const config = onWorker(async () => ({ ...(await mockModel(respond)).config, agents }));
  backendContract({ stateful: true, steerable: true, config });
});
