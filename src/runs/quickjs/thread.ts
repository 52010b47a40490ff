// A sandbox's thread. It serves one program at a time, each in a new machine.
import { parentPort, workerData } from "node:worker_threads";
import { Machine, Stopped } from "./machine.ts";
import type { FromThread, ToThread } from "./messages.ts";

/** The host parses this on its own thread. */
const MAX_OUTPUT = 64 * 1024 * 1024;

const pulse: Int32Array = workerData;
let machine: Machine | undefined;
let spare: Promise<Machine> | undefined;

async function answer({ program, inputs }: ToThread): Promise<FromThread> {
  try {
    if (program) {
      const ready = await spare;
      spare = undefined;
      machine = ready?.megabytes === program.megabytes ? ready : await Machine.create(program.megabytes);
      Atomics.add(pulse, 0, 1);
      machine.load(program);
    }
    for (const input of inputs) {
      Atomics.add(pulse, 0, 1);
      machine?.receive(input);
    }
    const output = machine?.collect() ?? "[]";
    if (output.length <= MAX_OUTPUT) return { output };
    return { fault: { message: "It handed over more than 64 MiB of text at once." } };
  } catch (error) {
    if (error instanceof Stopped) return { fault: error.fault };
    throw error;
  }
}

parentPort?.on("message", async (message: ToThread | "release") => {
  if (message !== "release") return parentPort?.postMessage(await answer(message));
  // Made while nobody waits for it.
  spare = machine && Machine.create(machine.megabytes);
  machine = undefined;
});
