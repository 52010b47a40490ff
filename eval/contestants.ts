// Each agent, given one job in a fresh home. The clock starts once it is ready for the prompt.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ModelRoute } from "../src/agents/models.ts";
import { createHost } from "../src/host.ts";
import { MODULES } from "./workspace.ts";

export interface Assignment {
  prompt: string;
  steer?: string;
  workdir: string;
  home: string;
  model: Pick<ModelRoute, "provider" | "model" | "api" | "baseUrl" | "contextWindow">;
  timeoutMs: number;
}

export interface Outcome {
  answer: string;
  /** In and out, cached ones included. */
  tokens: number;
  toolCalls: number;
  ms: number;
  timedOut: boolean;
  error?: string;
}

async function timed(work: Promise<unknown>, timeoutMs: number) {
  const start = performance.now();
  const timedOut = await Promise.race([work.then(() => false), sleep(timeoutMs, true, { ref: false })]);
  return { timedOut, ms: performance.now() - start };
}

async function rookery({ prompt, steer, workdir, home, model, timeoutMs }: Assignment): Promise<Outcome> {
  const { provider, api, baseUrl, contextWindow } = model;
  const providers = { [provider]: { api, baseUrl, contextWindow } };
  const host = await createHost({ home, config: { providers, models: { default: `${provider}/${model.model}` } } });
  try {
    const { session_id } = await host.call("session.create", { workdir, permissions: "full" });
    const target = { agent: "general", handle: "job" };
    let toolCalls = 0;
    host.onNotification(({ method, params }) => {
      if (method !== "event" || params.event.type !== "tool.start") return;
      if (++toolCalls === 1 && steer)
        void host.call("subagents.instance.steer", { session_id, ...target, text: steer });
    });
    await host.call("turn.subscribe", { session_id });
    const { task_id } = await host.call("turn.send", { session_id, target, content: prompt });
    const ending = host.call("task.wait", { session_id, task_id });
    const time = await timed(ending, timeoutMs);
    const { output = "", error } = time.timedOut ? {} : await ending;
    const { usage } = (await host.call("session.resume", { session_id })).info;
    return {
      ...time,
      answer: output,
      error,
      toolCalls,
      tokens: (usage.input_tokens ?? 0) + (usage.output_tokens ?? 0),
    };
  } finally {
    await host.close();
  }
}

const PI_APIS = {
  anthropic: "anthropic-messages",
  openai: "openai-responses",
  google: "google-generative-ai",
  "openai-compatible": "openai-completions",
};

interface PiRecord {
  type: string;
  command?: string;
  error?: string;
  message?: { errorMessage?: string };
  data?: { text?: string | null; tokens?: { total: number } };
}

async function pi({ prompt, steer, workdir, home, model, timeoutMs }: Assignment): Promise<Outcome> {
  // Anthropic's own client adds the version to the address.
  const baseUrl = model.api === "anthropic" ? model.baseUrl.replace(/\/v1$/, "") : model.baseUrl;
  const models = [{ id: model.model, contextWindow: model.contextWindow }];
  const providers = { eval: { baseUrl, api: PI_APIS[model.api], apiKey: "none", models } };
  writeFileSync(join(home, "models.json"), JSON.stringify({ providers }));
  const args = ["--mode", "rpc", "--no-session", "--provider", "eval", "--model", model.model];
  const env = { ...process.env, PI_CODING_AGENT_DIR: home, PI_OFFLINE: "1" };
  const child = spawn(join(MODULES, ".bin", "pi"), args, { cwd: workdir, env, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const waiting = new Map<string, (record: PiRecord) => void>();
  const next = (name: string) =>
    Promise.race([
      new Promise<PiRecord>((resolve) => waiting.set(name, resolve)),
      exited.then(() => Promise.reject(new Error("pi exited."))),
    ]);
  const ask = (type: string, message?: string) => {
    child.stdin.write(`${JSON.stringify({ type, message })}\n`);
    return next(type);
  };
  let toolCalls = 0;
  let error: string | undefined;
  let rest = "";
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    for (const record of lines.map((line): PiRecord => JSON.parse(line))) {
      if (record.type === "tool_execution_start" && ++toolCalls === 1 && steer) void ask("steer", steer);
      if (record.type === "message_end") error = record.message?.errorMessage;
      waiting.get(record.command ?? record.type)?.(record);
    }
  });
  try {
    await ask("get_state");
    const settled = next("agent_settled");
    const accepted = ask("prompt", prompt).then(async (response) => {
      error = response.error;
      if (!error) await settled;
    });
    const time = await timed(accepted, timeoutMs);
    const answer = (await ask("get_last_assistant_text")).data?.text ?? "";
    const tokens = (await ask("get_session_stats")).data?.tokens?.total ?? 0;
    return { ...time, answer, error, toolCalls, tokens };
  } finally {
    child.kill();
    await exited;
  }
}

export const CONTESTANTS = { rookery, pi };
