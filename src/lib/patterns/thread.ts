import { createContext, Script } from "node:vm";
import { parentPort } from "node:worker_threads";
import { type JobReply, type JobRequest, jobs } from "./jobs.ts";

// A script's timeout interrupts whatever it has called, a regular expression included, and the thread lives on.
const script = new Script("job()");
const context = createContext();

function run({ name, args, timeout }: JobRequest): JobReply {
  context.job = () => Reflect.apply(jobs[name], undefined, args);
  try {
    return { value: script.runInContext(context, { timeout }) };
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    return { error: message, timedOut: code === "ERR_SCRIPT_EXECUTION_TIMEOUT" };
  } finally {
    context.job = undefined;
  }
}

parentPort?.on("message", (request: JobRequest) => parentPort?.postMessage(run(request)));
