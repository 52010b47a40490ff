import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe } from "vitest";
import { backendContract } from "../support/backend-contract.ts";
import { tempDir } from "../support/files.ts";
import { fn, scripted } from "../support/hosts.ts";
import { APIS, mockModel } from "../support/model.ts";

const COMMAND = join(import.meta.dirname, "../support", "command-agent.mjs");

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

describe.each([
  ["stateless, on standard input", { args: [COMMAND] }],
  [
    "stateful, by argument",
    { args: [COMMAND, "{prompt}", "{agent_id}"], resumeArgs: [COMMAND, "{prompt}", "{agent_id}", "resume"] },
  ],
])("cli: %s", (_name, row) => {
  const agent = { name: "agent", kind: "cli", command: process.execPath, readOnly: true, ...row };
  backendContract({ stateful: "resumeArgs" in row, steerable: false, config: async () => ({ agents: [agent] }) });
});

describe.each(APIS)("builtin: %s", (api) => {
  async function respond({ last, messages }) {
    if (last === "fail") return { error: { message: "the provider said no" }, status: 400 };
    if (last === "recall") return messages.map(({ text }) => text).join(" | ");
    if (last.startsWith("sleep")) await sleep(Number(last.slice(6)), undefined, { ref: false });
    return last === "silent" ? "" : last;
  }
  const config = async () => ({
    ...(await mockModel(respond, { api })).config,
    agents: [{ name: "agent", kind: "builtin" }],
  });
  backendContract({ stateful: true, steerable: true, config });
});
