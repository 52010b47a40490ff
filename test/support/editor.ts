// An editor: the official ACP client, on `rookery acp` as a process.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream } from "@agentclientprotocol/sdk";
import { onTestFinished } from "vitest";
import { CLI } from "./hosts.ts";

export const text = (words) => [{ type: "text", text: words }];

/** `answer` gets each permission request or form, and its signal. */
export async function editor(home, { can = {}, answer = () => new Promise(() => {}), args = [], env = {} } = {}) {
  const child = spawn(process.execPath, [CLI, "acp", ...args], {
    env: { ...process.env, ROOKERY_HOME: home, ...env },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const quit = () => {
    child.stdin.end();
    return exited;
  };
  onTestFinished(quit);
  const seen = [];
  const { agent } = client({ name: "editor" })
    .onNotification("session/update", ({ params }) => void seen.push({ of: params.sessionId, ...params.update }))
    .onRequest("session/request_permission", async ({ params, signal }) => {
      const optionId = await answer(params, signal);
      return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
    })
    .onRequest("elicitation/create", ({ params, signal }) => answer(params, signal))
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  const greeting = await agent.request("initialize", { protocolVersion: 1, clientCapabilities: can });
  const updates = (id, kind) => seen.filter(({ of, sessionUpdate }) => of === id && sessionUpdate === kind);
  const session = (sessionId) => ({
    id: sessionId,
    request: (method, params = {}) => agent.request(method, { sessionId, ...params }),
    prompt: (words) =>
      agent.request("session/prompt", { sessionId, prompt: Array.isArray(words) ? words : text(words) }),
    steer: async (words) => (await agent.request("_session/steering", { sessionId, prompt: text(words) })).outcome,
    cancel: () => agent.notify("session/cancel", { sessionId }),
    updates: (kind) => updates(sessionId, kind),
    said: (kind = "agent_message_chunk") =>
      updates(sessionId, kind)
        .map(({ content }) => content.text)
        .join(""),
    /** Each tool call as it now stands. */
    cards: () =>
      updates(sessionId, "tool_call").map((card) =>
        Object.assign(
          {},
          card,
          ...updates(sessionId, "tool_call_update").filter((each) => each.toolCallId === card.toolCallId),
        ),
      ),
  });
  const open = async (cwd, mcpServers = []) =>
    session((await agent.request("session/new", { cwd, mcpServers })).sessionId);
  return { agent, greeting, session, open, quit };
}
