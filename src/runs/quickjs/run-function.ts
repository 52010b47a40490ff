import { availableParallelism } from "node:os";
import { FairSemaphore, Permit } from "../../lib/semaphore.ts";
import { located } from "./messages.ts";
import { NEVER_SETTLES, Sandbox, type Untrusted } from "./sandbox.ts";

/** A function waits for nothing, so more threads than cores would gain nothing. */
const threads = new FairSemaphore(() => Math.max(2, availableParallelism()));

/** Calls the default export of an untrusted module, with JSON in and out. `log` hears its console. */
export async function runFunction(code: Untrusted, input: unknown, log?: (line: string) => void): Promise<unknown> {
  const sandbox = new Sandbox("module", code);
  const permit = new Permit(code.file);
  await permit.enter([threads]);
  try {
    for (const said of await sandbox.send([{ input }])) {
      if (said.type === "returned") return said.value;
      if (said.type === "threw") throw new Error(located(code.file, said));
      if ("text" in said) log?.(said.text);
    }
    throw new Error(located(code.file, { message: NEVER_SETTLES }));
  } finally {
    sandbox.close();
    permit.leave();
  }
}
