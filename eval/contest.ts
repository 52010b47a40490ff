// The part of the eval that runs with no network. run.ts starts it.
import { spawnSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { type Assignment, CONTESTANTS, type Outcome } from "./contestants.ts";
import { type Attempt, JOBS, type Job } from "./jobs.ts";
import { reachModel } from "./relay.ts";
import { applyEdits, checkOut, passes } from "./workspace.ts";

export interface Plan {
  /** With none, the judges are checked. */
  model?: Assignment["model"];
  set: keyof typeof JOBS | undefined;
  socket: string;
  timeoutMs: number;
}

const WARM_UP_TIMEOUT_MS = 300_000;

const plan: Plan = JSON.parse(process.argv[2] ?? "");
const sets = Object.entries(JOBS).filter(([name]) => name === (plan.set ?? name));
// One path for all jobs, so that a prompt which names it stays in the model's cache.
const workdir = join(homedir(), "project");

function checkJudge(job: Job): void {
  const accepts = ({ edits, reply = "" }: Attempt) => {
    checkOut(job, workdir);
    applyEdits(workdir, edits);
    return passes(job, workdir, spawnSync("sh", ["-c", reply], { cwd: workdir, encoding: "utf8" }).stdout);
  };
  const faults = [
    accepts({}) && "passes no work",
    accepts(job.wrong) && "passes a wrong result",
    !accepts(job.right) && "fails the right result",
  ].filter(Boolean);
  console.log(`${job.name.padEnd(24)}${faults.join(", ") || "ok"}`);
  if (faults.length) process.exitCode = 1;
}

async function compete(model: Assignment["model"]): Promise<void> {
  const totals: Record<string, object> = {};
  for (const [agent, work] of Object.entries(CONTESTANTS)) {
    const attempt = (job: Pick<Job, "repository" | "bugs" | "prompt" | "steer">, timeoutMs: number) => {
      checkOut(job, workdir);
      const home = mkdtempSync(join(homedir(), `${agent}-`));
      return work({ prompt: job.prompt, steer: job.steer, workdir, home, model, timeoutMs });
    };
    // Loads the model, and shows that it can be reached at all: a score of 0 must mean something else.
    const warmUp = await attempt({ repository: "minimist", prompt: "Say hello." }, WARM_UP_TIMEOUT_MS);
    if (!warmUp.tokens) throw new Error(`${agent} got no reply from the model: ${warmUp.error ?? "it timed out"}`);
    for (const [set, jobs] of sets) {
      const results: (Outcome & { passed: boolean })[] = [];
      for (const job of jobs) {
        const outcome = await attempt(job, plan.timeoutMs);
        const passed = !outcome.timedOut && passes(job, workdir, outcome.answer);
        results.push({ ...outcome, passed });
        const verdict = outcome.timedOut ? "timeout" : passed ? "pass" : "fail";
        const used = `${outcome.toolCalls} tool calls, ${outcome.tokens} tokens, ${(outcome.ms / 1000).toFixed(1)} s`;
        console.log(agent.padEnd(8), job.name.padEnd(22), verdict.padEnd(8), used, outcome.error ?? "");
      }
      const sum = (key: "passed" | "timedOut" | "toolCalls" | "tokens" | "ms") =>
        results.reduce((total, result) => total + Number(result[key]), 0);
      totals[`${set}: ${agent}`] = {
        jobs: jobs.length,
        passes: sum("passed"),
        timeouts: sum("timedOut"),
        "tool calls": sum("toolCalls"),
        tokens: sum("tokens"),
        seconds: Math.round(sum("ms") / 1000),
      };
    }
  }
  console.table(totals);
}

if (plan.model) {
  const { pathname } = new URL(plan.model.baseUrl);
  await compete({ ...plan.model, baseUrl: (await reachModel(plan.socket)) + pathname.replace(/\/$/, "") });
} else for (const job of sets.flatMap(([, jobs]) => jobs)) checkJudge(job);
