import { setTimeout as sleep } from "node:timers/promises";
import { describe } from "vitest";
import { backendContract, CLI_AGENTS, respond } from "../support/backend-contract.ts";
import { tempDir } from "../support/files.ts";
import { fn, scripted } from "../support/hosts.ts";
import { APIS, mockModel } from "../support/model.ts";

describe("function", () => {
  const run = async ({ prompt, stream, signal }) => {
    if (prompt === "fail") throw new Error("the provider said no");
    if (!prompt.startsWith("sleep")) return prompt === "silent" ? "" : prompt;
    stream("sleeping ");
    await sleep(Number(prompt.slice(6)), undefined, { signal });
    return "done";
  };
  backendContract({ stateful: false, steerable: false, config: async () => ({ agents: [fn("agent", run)] }) });
});

describe.each([
  ["_session/steering, load", ["--steering=acp"], true],
  ["Raven steering, resume", ["--steering=raven", "--reopen=resume"], true],
  ["no steering", ["--steering=none"], false],
])("acp: %s", (_name, flags, steerable) => {
  backendContract({
    stateful: true,
    steerable,
    config: async () => ({ agents: [scripted("agent", [...flags, `--state=${tempDir()}`])] }),
  });
});

describe.each(CLI_AGENTS)("cli: %s", (_name, agent) => {
  backendContract({ stateful: "resumeArgs" in agent, steerable: false, config: async () => ({ agents: [agent] }) });
});

describe.each(APIS)("builtin: %s", (api) => {
  const config = async () => ({
    ...(await mockModel(respond, { api })).config,
    agents: [{ name: "agent", kind: "builtin" }],
  });
  backendContract({ stateful: true, steerable: true, config });
});
