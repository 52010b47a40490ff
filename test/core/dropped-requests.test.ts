import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { embedded, scripted } from "../support/hosts.ts";

const COMMAND = fileURLToPath(new URL("../support/command-agent.mjs", import.meta.url));
const target = { agent: "agent", handle: "one" };
const args = [COMMAND, "{prompt}", "{agent_id}"];
const cli = { name: "agent", kind: "cli", command: process.execPath, readOnly: true, args };

test.each([
  ["acp", scripted("agent")],
  ["cli", { ...cli, resumeArgs: [...args, "resume"] }],
])("an outside agent is told once that a stopped request was withdrawn: %s", async (_kind, agent) => {
  const s = await embedded({ agents: [agent] });
  await s.say(target, "hello");
  const { task_id } = await s.send(target, "sleep 600000");
  await expect.poll(async () => (await s.call("subagent.context", { id: task_id })).status).toBe("run");
  await s.call("turn.cancel", { target });
  await s.wait({ task_id });
  expect((await s.say(target, "hi")).output).toContain('hi\n\nThe request "sleep 600000" was withdrawn.');
  expect((await s.say(target, "thanks")).output).toBe("thanks");
});

test("a request that is sent again is not called withdrawn", async () => {
  const s = await embedded({ agents: [scripted("agent")] });
  for (const _ of [1, 2]) {
    const turn = await s.send(target, "sleep 600000");
    await s.speaking(target);
    await s.call("turn.cancel", { target });
    await s.wait(turn);
  }
  // The agent repeats what follows the word "sleep".
  expect((await s.history(target)).at(-1).content).toBe("sleeping done 600000");
});
