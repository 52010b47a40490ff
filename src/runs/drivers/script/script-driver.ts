import { randomInt } from "node:crypto";
import { budgetLeft } from "../../../core/state/budgets.ts";
import type { Work } from "../../../core/state/state.ts";
import { checkMessageSize } from "../../../core/task/start-task.ts";
import { FairSemaphore, Permit } from "../../../lib/semaphore.ts";
import type { Driver, RunContext } from "../../driver.ts";
import { readScript } from "../../formats/script/source.ts";
import { located, type ScriptStart } from "../../quickjs/messages.ts";
import { NEVER_SETTLES, Sandbox } from "../../quickjs/sandbox.ts";
import { type Call, Calls } from "./calls.ts";
import { BEGINNING, type Beginning, type ScriptDefinition } from "./definition.ts";
import { Reporter } from "./reporter.ts";

/** Each script has a thread, so a fan-out of sub-workflows takes turns. */
const SCRIPTS_IN_ONE_RUN = 16;
const threadsOf = new WeakMap<Work, FairSemaphore>();

async function startOf(context: RunContext, { args, reuse }: ScriptDefinition): Promise<ScriptStart> {
  const { session, run } = context;
  const beginning = await context.call<Beginning>(BEGINNING, () => {
    const { seed = randomInt(2 ** 32), now = session.services.now() } = reuse?.beginning ?? {};
    const tokens = budgetLeft(session.state, run, "tokens");
    return { seed, now, tokens: tokens < Infinity ? tokens : null };
  });
  const cap = run.facts.budget?.tokens;
  if (cap !== undefined && run.attemptStart !== run.ref && cap !== session.read<"run">(run.ref).facts.budget?.tokens) {
    // The user changed the cap. A replay counts what was spent from the top, so that is part of the total.
    const total = () => budgetLeft(session.state, run, "tokens") + (run.used.input ?? 0) + (run.used.output ?? 0);
    beginning.tokens = await context.call(`tokens:${cap}`, total);
  }
  const { fanOut, tasksPerRun } = session.setup.config.limits;
  // A refused call costs no task, so this is what ends a loop that catches its refusals.
  return { ...beginning, args, fanOut, maxCalls: tasksPerRun + fanOut };
}

async function play(context: RunContext, definition: ScriptDefinition): Promise<unknown> {
  const { session, signal } = context;
  const { file } = definition;
  const { meta, code } = readScript(file, definition.text);
  const reporter = new Reporter(context);
  reporter.announce(meta.phases);
  let inputs: object[] = [await startOf(context, definition)];
  const calls = new Calls(context, definition);
  const sandbox = new Sandbox("script", { source: code, file, limits: session.setup.config.limits, signal });
  try {
    for (; ; inputs = await calls.outcomes.next()) {
      const made: Call[] = [];
      for (const said of await sandbox.send(inputs)) {
        if (said.type === "call") made.push(said);
        else if (said.type === "threw") throw new Error(located(file, said));
        else if (said.type === "dropped") reporter.dropped(located(file, said));
        else if (said.type === "phase") reporter.phase(said.text);
        else if (said.type !== "returned") reporter.log(said.text, said.type === "warning");
        else {
          const result = said.value ?? null;
          checkMessageSize(session, JSON.stringify(result), "The script's result");
          reporter.conclude(calls.owed + made.length);
          return result;
        }
      }
      calls.start(made);
      if (!calls.owed) throw new Error(located(file, { message: NEVER_SETTLES }));
    }
  } finally {
    sandbox.close();
    reporter.count();
  }
}

/** Runs a script in the sandbox. To resume is to run it again from the top, against recorded outcomes. */
export const scriptDriver: Driver<ScriptDefinition> = {
  async drive(context, stored) {
    const { run } = context;
    // A restart is asked for in order to do everything anew.
    const definition = run.facts.attempt > 1 ? { ...stored, reuse: undefined } : stored;
    const permit = new Permit(run.id);
    if (run.parent?.is === "run") {
      const threads = threadsOf.getOrInsertComputed(run.parent, () => new FairSemaphore(() => SCRIPTS_IN_ONE_RUN));
      await permit.enter([threads]);
    }
    try {
      context.signal.throwIfAborted();
      return await play(context, definition);
    } finally {
      permit.leave();
    }
  },
};
