// Every system runs in processes of its own, on the Node that runs the benchmark.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { cleanEnv } from "../support.mjs";

export const peerFile = (path) => fileURLToPath(new URL(path, import.meta.url));
export const NODE = process.execPath;

/** Installs the peers if they aren't yet. */
export function install() {
  const lock = readFileSync(peerFile("package-lock.json"), "utf8");
  const installed = peerFile("node_modules/.installed-from");
  if (!existsSync(installed) || readFileSync(installed, "utf8") !== lock) {
    console.error("Installing the peers in bench/peers.");
    const flags = ["--ignore-scripts", "--no-audit", "--no-fund"];
    execFileSync("npm", ["install", "--no-save", ...flags], { cwd: peerFile("."), stdio: ["ignore", 2, 2] });
    writeFileSync(installed, lock);
  }
}

/** Runs a command, and says when it `first` printed a text, which it must, and when it came to its `exit`. */
export async function watch([command, ...args], home, text = "") {
  const env = { ...cleanEnv(home), ROOKERY_HOME: home, MASTRA_TELEMETRY_DISABLED: "1" };
  const start = performance.now();
  const child = spawn(command, args, { cwd: home, env, stdio: ["ignore", "pipe", "pipe"] });
  const seen = { stdout: "", stderr: "" };
  child.stdout.on("data", (chunk) => {
    seen.stdout += chunk;
    if (seen.stdout.includes(text)) seen.first ??= performance.now() - start;
  });
  child.stderr.on("data", (chunk) => {
    seen.stderr += chunk;
  });
  const [code] = await once(child, "close");
  if (code !== 0 || !seen.stdout.includes(text)) {
    throw new Error(`${args.join(" ")} exited with ${code}:\n${seen.stdout}${seen.stderr}`);
  }
  return { ...seen, exit: performance.now() - start };
}

export function ratio(theirs, ours, target) {
  const times = theirs / ours;
  const aim = target ? ` (target ${target}×: ${times >= target ? "met" : "MISSED"})` : "";
  return `${times.toFixed(2)}× as fast${aim}`;
}
