// acpx as a library, with its sessions stored in files. All the tasks are turns of one session, on one process.
import { createAcpRuntime, createAgentRegistry, createRuntimeStore } from "acpx/runtime";
import { ECHO_AGENT } from "../support.mjs";

export function persistentSession({ directory, tasks }) {
  const runtime = createAcpRuntime({
    cwd: directory,
    sessionStore: createRuntimeStore({ stateDir: directory }),
    agentRegistry: createAgentRegistry({ overrides: { echo: [ECHO_AGENT.command, ...ECHO_AGENT.args] } }),
    permissionMode: "approve-reads",
  });
  let handle;
  return {
    async run() {
      handle = await runtime.ensureSession({ sessionKey: "bench", agent: "echo", mode: "persistent" });
      for (const { id } of tasks) {
        const { status, error } = await runtime.startTurn({ handle, text: "go", mode: "prompt", requestId: id }).result;
        if (status !== "completed") throw new Error(`A turn ended as ${status}.`, { cause: error });
      }
    },
    close: () => runtime.close({ handle, reason: "done" }),
  };
}
