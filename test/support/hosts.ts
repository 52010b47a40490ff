// Hosts to test against: in this process, or as the real command in one of their own.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { connect } from "../../protocol/connect.ts";
import { events as eventSchemas } from "../../protocol/events.ts";
import { methods } from "../../protocol/methods.ts";
import { processIdentity } from "../../records/lock.ts";
import { createHost } from "../../src/host.ts";
import { ROOT, tempDir, writeFiles } from "./files.ts";

export const CLI = join(ROOT, "dist", "cli.js");

export const echo = { name: "echo", kind: "function", readOnly: true, run: ({ prompt }) => prompt };
export const fn = (name, run, row = {}) => ({ ...echo, name, run, ...row });

/** A row for the ACP agent in scripted-agent.mjs. */
export function scripted(name = "acp", flags = [], row = {}) {
  return {
    name,
    kind: "acp",
    command: process.execPath,
    args: [join(import.meta.dirname, "scripted-agent.mjs"), ...flags],
    readOnly: true,
    ...row,
  };
}

export const isAlive = (pid) => processIdentity(Number(pid)) !== undefined;

/** A promise that the test settles when it chooses. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

/** Calls with the session filled in, and with every result and event checked against the protocol. */
export function sessionApi(rawCall, id) {
  const call = async (method, params = {}) => {
    const takesSession = "session_key" in methods[method].params.shape;
    const result = await rawCall(method, takesSession ? { session_key: id, ...params } : params);
    methods[method].result.parse(result);
    return result;
  };
  const wait = ({ task_id }) => call("task.wait", { task_id });
  const history = async (target) => (await call("subagents.instance.history", target)).turns;
  return {
    id,
    call,
    wait,
    history,
    spawn: (subagent, prompt_template, more = {}) => call("tools.spawn", { subagent, prompt_template, ...more }),
    dag: (nodes, more = {}) =>
      call("tools.run_subagent_dag", { task_summary: "test", nodes, background: false, ...more }),
    send: (target, content, more = {}) => call("turn.send", { target, content, ...more }),
    say: async (target, content, more = {}) => wait(await call("turn.send", { target, content, ...more })),
    steer: (target, text) => call("subagents.instance.steer", { ...target, text }),
    messages: async () => (await call("session.resume")).messages,
    idle: () => expect.poll(async () => (await call("session.resume", { limit: 1 })).info.running).toBe(false),
    /** Resolves once the instance's running turn has said something. */
    speaking: (target) =>
      expect.poll(async () => (await history(target)).some((row) => row.live && row.role === "assistant")).toBe(true),
    async approvals(count = 1) {
      await expect.poll(async () => (await call("approval.pending")).requests.length).toBe(count);
      return (await call("approval.pending")).requests;
    },
  };
}

export async function startHost(config = {}, options = {}) {
  const home = options.home ?? tempDir();
  const host = await createHost({ config, ...options, home, env: { ...process.env, ...options.env } });
  onTestFinished(() => host.close());
  return Object.assign(host, { home });
}

/** A host in this process, and one session on it. `restart` goes through the disk. */
export async function embedded(config = {}, { workdir = tempDir(), session = {}, ...options } = {}) {
  let host = await startHost(config, options);
  const { home } = host;
  const { session_id } = await host.call("session.create", { workdir, ...session });
  return {
    ...sessionApi((method, params) => host.call(method, params), session_id),
    home,
    workdir,
    host: () => host,
    async restart(between = () => {}, next = config) {
      await host.close();
      await between();
      host = await startHost(next, { ...options, home });
    },
    async events(params = {}) {
      const seen = [];
      const { subscription_id } = await host.call("turn.subscribe", { session_id, ...params });
      host.onNotification(({ method, params }) => {
        if (method === "event" && params.subscription_id === subscription_id) seen.push(checked(params.event));
      });
      return seen;
    },
  };
}

export function checked(event) {
  eventSchemas[event.type].parse(event.payload);
  return event;
}

export async function serve(home, env = {}, wrapper = []) {
  const [command, ...args] = [...wrapper, process.execPath, CLI, "serve", "--port", "0", "--no-open"];
  const child = spawn(command, args, { env: { ...process.env, ROOKERY_HOME: home, ...env } });
  const exited = once(child, "exit");
  let stderr = "";
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  const end = async (signal) => {
    child.kill(signal);
    await exited;
  };
  onTestFinished(() => end("SIGTERM"));
  await Promise.race([once(child.stdout, "data"), exited.then(() => Promise.reject(new Error(stderr)))]);
  return { pid: child.pid, end };
}

/** `rookery serve` as a process, a client that follows it across restarts, and one session. */
export async function served(config = {}, { workdir = tempDir(), session = {}, env = {}, wrapper = [] } = {}) {
  const home = writeFiles(tempDir(), { "config.json": config });
  let server = await serve(home, env, wrapper);
  const client = await connect({ home });
  onTestFinished(() => client.close());
  const { session_id } = await client.call("session.create", { workdir, ...session });
  return {
    ...sessionApi(client.call, session_id),
    home,
    workdir,
    client,
    pid: () => server.pid,
    /** kill -9, then a new host on the same home. */
    async crash(between = () => {}) {
      await server.end("SIGKILL");
      await between();
      server = await serve(home, env);
    },
    async events(options) {
      const seen = [];
      await client.subscribe(session_id, (event) => seen.push(checked(event)), options);
      return seen;
    },
  };
}

/** Runs the command line. The returned promise also has the `child`. */
export function rookery(args, { home, cwd, env = {}, input = "" }) {
  let child;
  const done = new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, ROOKERY_HOME: home, ...env }, maxBuffer: 2 ** 28 };
    child = execFile(process.execPath, [CLI, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.end(input);
  });
  return Object.assign(done, { child });
}
