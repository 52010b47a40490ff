import { setTimeout as sleep } from "node:timers/promises";
import { describe } from "vitest";
import { backendContract } from "../../support/backend-contract.ts";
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

describe("remote: a builtin agent", () => {
  async function respond({ last, messages }) {
    if (last === "fail") return { error: { message: "the provider said no" }, status: 400 };
    if (last === "recall") return messages.map(({ text }) => text).join(" | ");
    if (last.startsWith("sleep")) await sleep(Number(last.slice(6)), undefined, { ref: false });
    return last === "silent" ? "" : last;
  }
  const agents = [{ name: "agent", kind: "builtin" }];
  const config = onWorker(async () => ({ ...(await mockModel(respond)).config, agents }));
  backendContract({ stateful: true, steerable: true, config });
});
