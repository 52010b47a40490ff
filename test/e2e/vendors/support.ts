import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { inject, onTestFailed, onTestFinished } from "vitest";
import { gitRepo, tempDir, writeFiles } from "../../support/files.ts";
import { served } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { OFFLINE } from "./offline.mjs";

const shell = (name) => (command) => uses(name, { command, description: "Run it" });
const delegate = (name) => (input) => uses(name, input);
const writeFile = (name) => (file_path) => uses(name, { file_path, content: "text\n" });

/** Each vendor's tools as its model calls them, and a second model from its menu. */
export const VENDORS = {
  claude: {
    delegate: delegate("mcp__rookery__spawn"),
    shell: shell("Bash"),
    write: writeFile("Write"),
    model: ["haiku", /haiku/],
  },
  codex: {
    delegate: delegate("mcp__rookery__spawn"),
    // Its sandbox stops a write unless the model asks to leave it.
    shell: (cmd, mode) =>
      uses("exec_command", {
        cmd,
        ...(mode !== "full" && { sandbox_permissions: "require_escalated", justification: "It writes." }),
      }),
    write: (path) =>
      uses("exec_command", {
        cmd: `apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+text\n*** End Patch\nEND`,
      }),
    model: ["gpt-5.6-sol", /gpt-5.6-sol/],
  },
  gemini: {
    delegate: delegate("mcp_rookery_spawn"),
    shell: shell("run_shell_command"),
    write: writeFile("write_file"),
    model: ["gemini-2.5-pro", /2.5-pro/],
  },
  opencode: {
    delegate: delegate("rookery_spawn"),
    shell: shell("bash"),
    write: (filePath) => uses("write", { filePath, content: "text\n" }),
    model: ["mock/other", /other/],
  },
  qwen: {
    // It refuses to call an MCP tool whose schema the model has not looked up.
    beforeDelegating: [uses("tool_search", { query: "select:mcp__rookery__spawn" })],
    delegate: (input) => uses("tool_call", { name: "mcp__rookery__spawn", arguments: input }),
    shell: shell("run_shell_command"),
    write: writeFile("write_file"),
  },
};

const USAGE = {
  prompt_tokens: 100,
  completion_tokens: 10,
  input_tokens: 100,
  output_tokens: 10,
  promptTokenCount: 100,
  candidatesTokenCount: 10,
};

/** The Responses API gives an MCP tool's server in a field of its own, which the mock doesn't know. */
async function withNamespaces(url) {
  const proxy = createServer(async (request, response) => {
    const { method } = request;
    const answer = await fetch(url + request.url, {
      method,
      body: method === "POST" ? await text(request) : undefined,
    }).catch(() => Response.error());
    response.writeHead(answer.status || 502, { "content-type": answer.headers.get("content-type") ?? "" });
    response.end((await answer.text()).replaceAll('"name":"mcp__rookery__', '"namespace":"mcp__rookery","name":"'));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}`;
}

/** A model that gives the replies queued with `will`, and then says "done". Calls for a title take none of them. */
async function scriptedModel() {
  const steps = [];
  const seen = [];
  const { url } = await mockModel(async (request) => {
    if (/Generate a title|creating a title|<session>/i.test(request.last) || !request.system)
      return '{"title":"A title"}';
    seen.push(request);
    const step = steps.shift() ?? "done";
    const reply = typeof step === "function" ? await step(request) : step;
    return typeof reply === "string" ? { content: reply, usage: USAGE } : { ...reply, usage: USAGE };
  });
  return { url, seen, will: (...next) => steps.splice(0, Infinity, ...next) };
}

function sandboxBin() {
  const bin = tempDir();
  for (const name of ["bwrap", "socat"]) symlinkSync(`/usr/bin/${name}`, join(bin, name));
  return bin;
}

export const agentsPath = () => inject("agentsPath") + delimiter + process.env.PATH;

/** `rookery serve` with no config, for a user who has these agents on PATH, each with a model of its own. */
export async function hostWith(
  names,
  { lax = false, withoutKeys = false, sandbox = false, unset = [], config = {}, session = {} } = {},
) {
  const HOME = tempDir();
  const env = { HOME, PATH: agentsPath() + (sandbox ? delimiter + sandboxBin() : "") };
  const models = {};
  for (const name of names) {
    models[name] = await scriptedModel();
    const { url } = models[name];
    const settings = OFFLINE[name](name === "codex" ? await withNamespaces(url) : url, lax);
    Object.assign(env, settings.env);
    writeFiles(HOME, settings.files);
  }
  if (withoutKeys) {
    // As with a subscription, the login is in Claude's own files, and Rookery has no model key.
    writeFiles(HOME, { ".claude/settings.json": { apiKeyHelper: `echo ${env.ANTHROPIC_API_KEY}` } });
    delete env.ANTHROPIC_API_KEY;
  }
  for (const name of unset) delete env[name];
  onTestFailed(() => {
    for (const [name, { seen }] of Object.entries(models))
      console.error(
        `What was new in each request of ${name}:`,
        seen.map(({ last }) => last.slice(-200).replaceAll("\n", " ")),
      );
  });
  const urls = Object.fromEntries(names.map((name) => [name, models[name].url]));
  return {
    ...(await served(typeof config === "function" ? config(urls) : config, { workdir: gitRepo(), env, session })),
    models,
  };
}

/** The command lines of all processes that run in a directory, whoever started them. */
export function processesIn(directory) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/cwd`).startsWith(directory)
        ? [readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ")]
        : [];
    } catch {
      return [];
    }
  });
}
