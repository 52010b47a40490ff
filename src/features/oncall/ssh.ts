// Runs `machine.sh` on a machine. Local and SSH differ only in how `sh` is started.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import type { Machine } from "../../../protocol/methods/oncall/index.ts";
import { shellWord } from "../../../protocol/methods/oncall/text.ts";
import { packageFile } from "../../../records/package-files.ts";

const TIMEOUT_SECONDS = 60;
const MAX_ANSWER_BYTES = 64 * 1024 * 1024;
const END = "\n@ end\n";

/** Nothing can prompt. A job must not hold on to a forwarded agent or port, or it would die or hang with them. */
const SSH_OPTIONS = [
  "BatchMode=yes",
  "ConnectTimeout=10",
  "ServerAliveInterval=5",
  "ServerAliveCountMax=3",
  "ClearAllForwardings=yes",
  "RemoteCommand=none",
].flatMap((option) => ["-o", option]);

let source: string | undefined;

export function library(): string {
  source ??= readFileSync(packageFile("src", "features", "oncall", "machine.sh"), "utf8");
  return source;
}

/** One command, each of whose words arrives as text. */
export function line(...words: (string | number)[]): string {
  return words.map((word) => shellWord(String(word))).join(" ");
}

export function exported(values: Record<string, unknown>): string {
  return Object.entries(values)
    .map(([name, value]) => `export ${name}=${shellWord(String(value))}`)
    .join("\n");
}

/** The words after `@ KIND` on each such line. Whatever else a login prints is passed over. */
export function said(answer: Buffer | string, kind: string): string[][] {
  const prefix = `@ ${kind} `;
  const lines = answer.toString().split("\n");
  return lines.flatMap((each) => (each.startsWith(prefix) ? [each.slice(prefix.length).split(" ")] : []));
}

/** The numbers on the `@ data` line, and the raw bytes that follow it. */
export function dataIn(answer: Buffer): { numbers: number[]; bytes: Buffer } {
  const start = answer.indexOf("@ data ");
  const end = answer.indexOf("\n", start);
  return {
    numbers: answer
      .toString("latin1", start + 7, end)
      .split(" ")
      .map(Number),
    bytes: answer.subarray(end + 1),
  };
}

export interface ShellOptions {
  env: Record<string, string>;
  signal: AbortSignal;
  seconds?: number;
}

/** These processes carry no ROOKERY_OWNER, so no host reaps the jobs that they start. */
export function runOn(machine: Machine, lines: readonly string[], options: ShellOptions): Promise<Buffer> {
  const { env, signal, seconds = TIMEOUT_SECONDS } = options;
  const config = machine.ssh_config ? ["-F", machine.ssh_config] : [];
  // A local worker serves every session's jobs, so it has no more of an environment than it needs itself.
  const child = machine.ssh
    ? spawn("ssh", [...config, ...SSH_OPTIONS, "-T", "--", machine.ssh, "sh -s"], { env, cwd: "/" })
    : spawn("/bin/sh", ["-s"], { env: { PATH: env.PATH, HOME: env.HOME }, cwd: "/" });
  // In braces, nothing runs unless all of it has arrived.
  child.stdin.on("error", () => {}).end(`{\n${library()}\necho\n${lines.join("\n")}\nprintf '${END}'\n} </dev/null\n`);
  return new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    let complaint = "";
    const fail = (cause: string) => reject(new RookeryError("turn_failed", `Machine "${machine.id}": ${cause}`));
    const abort = () => fail("the host is stopping.");
    const timer = setTimeout(() => fail(`no answer in ${seconds} s.`), seconds * 1000).unref();
    signal.addEventListener("abort", abort);
    child.stdout.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_ANSWER_BYTES) fail("its answer is too long.");
      else chunks.push(chunk);
    });
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      complaint = (complaint + chunk).slice(-400);
    });
    child.on("error", (error) => fail(`could not start ${machine.ssh ? "ssh" : "sh"} (${error.message}).`));
    child.on("close", (code) => {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
      const answer = Buffer.concat(chunks);
      const end = answer.lastIndexOf(END);
      if (end >= 0) resolve(answer.subarray(0, end));
      else fail(oneLine(complaint, 400) || `the connection ended early (exit code ${code}).`);
    });
  }).finally(() => child.kill("SIGKILL"));
}
