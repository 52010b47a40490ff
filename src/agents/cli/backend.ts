// Any command as an agent: one process a turn, and no shell.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, overLimit } from "../../../protocol/errors.ts";
import { type Backend, Crashed, type Turn } from "../../core/session/backend.ts";
import { PatternTimeout, runPattern } from "../../lib/patterns/patterns.ts";
import { missingProgram } from "../find-program.ts";
import { quotaError } from "../rate-limits.ts";
import { sandboxAccess, startAgent } from "../sandboxed.ts";

const STDERR_KEPT = 4000;
const LAST_OUTPUT_MS = 200;
const PLACEHOLDER = /\{(prompt|prompt_file|agent_id|model)\}/g;

function promptOf(turn: Turn<"cli">, resumes: boolean): string {
  const media = turn.options.media?.map((path) => `Attached: ${path}`).join("\n");
  const dropped = resumes && turn.droppedNotices();
  return [resumes ? "" : turn.agent.systemPrompt, turn.preamble, turn.prompt, media, dropped]
    .filter(Boolean)
    .join("\n\n");
}

/** One pass, so that a placeholder in the prompt stays text. */
function fill(turn: Turn<"cli">, template: string[], prompt: string, agentId: string): string[] {
  const values: Record<string, () => string> = {
    prompt: () => prompt,
    agent_id: () => agentId,
    prompt_file() {
      const file = join(turn.recordDir, "input.md");
      writeFileSync(file, prompt);
      return file;
    },
    model() {
      if (turn.model) return turn.model;
      throw new Error(`The args of "${turn.agent.name}" have {model}, and neither its config nor the task names one.`);
    },
  };
  return template.map((arg, i) => {
    const filled = arg.replace(PLACEHOLDER, (_, name: string) => values[name]?.() ?? "");
    // The program would take a prompt such as "--force" for an option.
    return filled.startsWith("-") && !arg.startsWith("-") && !template.slice(0, i).includes("--")
      ? ` ${filled}`
      : filled;
  });
}

async function start(turn: Turn<"cli">, args: string[]) {
  const { env, passEnv } = turn.agent;
  try {
    return await startAgent(turn, args, { ...turn.childEnv(passEnv, false), ...env });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== "E2BIG" && code !== "ERR_INVALID_ARG_VALUE")
      throw new Error(`"${turn.agent.name}" can't start. ${missingProgram(turn)?.detail ?? messageOf(error)}`);
    throw new Error("The prompt is too long for an argument, or holds a NUL. Use {prompt_file} or standard input.");
  }
}

async function execute(turn: Turn<"cli">, args: string[], input: string): Promise<{ stdout: string; stderr: string }> {
  const { name, outputPattern } = turn.agent;
  const { messageBytes } = turn.config.limits;
  turn.signal.throwIfAborted();
  const { child, end } = await start(turn, args);
  turn.defer(end);
  turn.signal.addEventListener("abort", end);
  if (turn.signal.aborted) void end();
  let [stdout, stderr] = ["", ""];
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    if (stdout.length > messageBytes) return void end();
    stdout += chunk;
    // What surrounds the reply is shown as it comes, but not as the reply.
    if (outputPattern) turn.thinking(chunk);
    else turn.text(chunk);
  });
  child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
    stderr =
      stderr.length < STDERR_KEPT * 2
        ? stderr + chunk
        : stderr.slice(0, STDERR_KEPT) + (stderr + chunk).slice(-STDERR_KEPT);
  });
  child.stdin.end(input);
  const closed = new Promise((resolve) => child.once("close", resolve));
  const [code, signal] = await once(child, "exit");
  // What it left running holds the pipes open.
  await Promise.race([
    closed,
    sleep(LAST_OUTPUT_MS)
      .then(end)
      .then(() => sleep(LAST_OUTPUT_MS)),
  ]);
  if (stdout.length > messageBytes) throw overLimit("messageBytes", messageBytes, `"${name}" printed too much`);
  if (code === 0) return { stdout, stderr };
  const tail = (stderr.trim() || stdout.trim()).slice(-STDERR_KEPT / 2);
  const message = `"${name}" exited ${signal ? `on ${signal}` : `with code ${code}`}.${tail && ` Its last output:\n${tail}`}`;
  // A shell or a sandbox around the program reports a signal as 128 and its number.
  if (signal || (code > 128 && code < 160)) throw new Crashed(message);
  // Its steps are unseen, so only one that is confined may be run again unasked.
  throw ((turn.agent.readOnly || turn.mayContinue) && quotaError(message, { body: tail })) || new Error(message);
}

export const cliBackend: Backend<"cli"> = {
  cancelGraceMs: 4000,
  steerable: () => false,
  exceedsMode: (turn, before) => Boolean(sandboxAccess(turn)) && before !== "ask",
  probe: async (agentEnv) =>
    missingProgram(agentEnv) ?? { status: "ready", detail: "The command is there.", steerable: false },

  async run(turn) {
    const { name, args = [], resumeArgs, outputPattern, sessionIdPattern } = turn.agent;
    const known = (turn.recall().at(-1) as { agentId?: string } | undefined)?.agentId;
    const template = known && resumeArgs ? resumeArgs : args;
    if (turn.options.exactModel && !args.some((arg) => arg.includes("{model}")))
      throw new Error(`"${name}" can't be given the model "${turn.model}": its args have no {model}.`);
    const agentId = known ?? randomUUID();
    const prompt = promptOf(turn, known !== undefined);
    const onStdin = !template.some((arg) => /\{prompt(_file)?\}/.test(arg));
    const { stdout, stderr } = await execute(turn, fill(turn, template, prompt, agentId), onStdin ? prompt : "");
    const unmatched = (field: string) =>
      new Error(`The output of "${name}" doesn't match its ${field}. It ends:\n${stdout.slice(-STDERR_KEPT / 2)}`);
    const find = (field: string, pattern: string, text: string) =>
      runPattern("find", [pattern, text], turn.signal).catch((error) => {
        if (!(error instanceof PatternTimeout)) throw error;
        throw new Error(
          `The ${field} of "${name}" is too slow: ${error.message}. The output ends:\n${text.slice(-STDERR_KEPT / 2)}`,
        );
      });
    if (resumeArgs && !known) {
      const idIn = (text: string) => (sessionIdPattern ? find("sessionIdPattern", sessionIdPattern, text) : agentId);
      const found = (await idIn(stdout)) ?? (await idIn(stderr));
      if (!found) throw unmatched("sessionIdPattern");
      turn.remember({ agentId: found }, { replace: true });
    }
    if (!outputPattern) return stdout.replace(/\r?\n$/, "");
    const reply = await find("outputPattern", outputPattern, stdout);
    if (reply === undefined) throw unmatched("outputPattern");
    turn.text(reply);
    return reply;
  },
};
