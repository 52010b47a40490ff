// npm run eval -- --model PROVIDER/MODEL. See docs/eval.md.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempDisposableSync, statSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { DEFAULT_LIMITS } from "../protocol/config.ts";
import { routeModel } from "../src/agents/models.ts";
import { listingOf } from "../src/agents/pricing/catalogue.ts";
import type { Plan } from "./contest.ts";
import { serveModel } from "./relay.ts";
import { MODULES, PACKAGES } from "./workspace.ts";

function positive(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("It must be a number above 0.");
}

const command = new Command("npm run eval --")
  .option("--model <provider/model>", "the model that both agents use")
  .option("--base-url <url>", "its address, for a server of your own")
  .option("--window <tokens>", "its context window, if the catalogue doesn't have it", positive)
  .addOption(new Option("--set <name>", "only this half of the jobs").choices(["tune", "report"]))
  .option("--timeout <seconds>", "for each job", positive, 300)
  .option("--check", "use no model: show that each judge fails a wrong result and passes a right one")
  .parse();
const flags = command.opts<{
  model?: string;
  baseUrl?: string;
  window?: number;
  set?: Plan["set"];
  timeout: number;
  check?: boolean;
}>();

using scratch = mkdtempDisposableSync(join(tmpdir(), "rookery-eval-"));
const plan: Plan = { set: flags.set, timeoutMs: flags.timeout * 1000, socket: join(scratch.path, "model.sock") };

async function connectModel(name: string): Promise<Plan["model"]> {
  const providers = flags.baseUrl ? { [name.replace(/\/.*/, "")]: { baseUrl: flags.baseUrl } } : {};
  const { route, problem } = routeModel(name, { providers, limits: DEFAULT_LIMITS }, process.env);
  if (!route) throw new Error(problem);
  await serveModel(route, plan.socket);
  const contextWindow = flags.window ?? (await listingOf(route))?.contextWindow ?? route.contextWindow;
  return { provider: route.provider, model: route.model, api: route.api, baseUrl: route.baseUrl, contextWindow };
}

function installPackages(): void {
  const installed = join(MODULES, ".package-lock.json");
  if (existsSync(installed) && statSync(installed).mtimeMs >= statSync(join(PACKAGES, "package-lock.json")).mtimeMs)
    return;
  execFileSync("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd: PACKAGES, stdio: "inherit" });
}

/** With loopback alone, none of the user's variables, and no process that outlives it. */
async function runIsolated(): Promise<number> {
  const bin = join(scratch.path, "bin");
  mkdirSync(bin);
  for (const name of ["node", "npm"]) symlinkSync(join(dirname(process.execPath), name), join(bin, name));
  const env = { HOME: scratch.path, PATH: `${bin}:/usr/bin:/bin:/usr/sbin:/sbin`, LANG: "C.UTF-8" };
  const namespaces = ["--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"];
  const contest = [process.execPath, join(import.meta.dirname, "contest.ts"), JSON.stringify(plan)];
  const args = [...namespaces, "sh", "-c", 'ip link set lo up && "$@"', "sh", ...contest];
  const [code] = await once(spawn("unshare", args, { env, stdio: "inherit" }), "exit");
  return code ?? 1;
}

try {
  if (!flags.model === !flags.check) throw new Error("Give either --model or --check.");
  if (flags.model) plan.model = await connectModel(flags.model);
  installPackages();
  process.exitCode = await runIsolated();
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 2;
}
