import { once } from "node:events";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { OwnedProcess } from "./processes.ts";

export const SHELL = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";

const KEPT_AT_EACH_END = 4 * 1024 * 1024;
const LAST_OUTPUT_MS = 100;

export interface CommandResult {
  ok: boolean;
  /** stdout and stderr as they came, then how it ended unless that was well. */
  text: string;
}

/** Waits for a command to exit. What it left running in the background is for the caller to end. */
export async function awaitCommand(
  { child, end }: OwnedProcess,
  seconds: number,
  signal: AbortSignal,
): Promise<CommandResult> {
  let head = "";
  let tail = "";
  const keep = (chunk: string) => {
    if (head.length < KEPT_AT_EACH_END) head += chunk;
    else tail = tail.length > KEPT_AT_EACH_END * 2 ? `\n[…]\n${tail.slice(-KEPT_AT_EACH_END)}${chunk}` : tail + chunk;
  };
  const pipes = [child.stdout, child.stderr];
  for (const pipe of pipes) pipe.setEncoding("utf8").on("data", keep);
  child.stdin.end();
  const closed = new Promise((resolve) => child.once("close", resolve));
  let ending = "";
  const timer = setTimeout(() => {
    ending = `Stopped after ${seconds} s`;
    void end();
  }, seconds * 1000);
  signal.addEventListener("abort", end);
  if (signal.aborted) void end();
  try {
    const [code, killedBy] = await once(child, "exit");
    // A background child holds the pipes open for as long as it lives.
    await Promise.race([closed, sleep(LAST_OUTPUT_MS)]);
    if (killedBy || code) ending ||= killedBy ? `Ended by ${killedBy}` : `Exit code ${code}`;
    return { ok: !ending, text: `${head}${tail}${ending && `\n[${ending}]`}`.trim() };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", end);
    for (const pipe of pipes) pipe.off("data", keep).resume();
  }
}
