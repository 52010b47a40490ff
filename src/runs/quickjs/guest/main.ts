// The first code in each QuickJS context. It is built into one file, which the thread reads as text.
import type { Program } from "../messages.ts";
import { faultOf, guestConsole, say } from "./outbox.ts";
import { installScriptApi } from "./script-api.ts";

export { collect } from "./outbox.ts";
export { installWebGlobals } from "./web-globals.ts";

const { parse } = JSON;
let receiver: (input: never) => void;

Object.assign(globalThis, { console: guestConsole });

async function report(work: () => unknown): Promise<void> {
  try {
    say({ type: "returned", value: await work() });
  } catch (error) {
    say({ type: "threw", ...faultOf(error) });
  }
}

/** `loaded` is what the untrusted source gave. It is started by the first input. */
export function begin(kind: Program["kind"], loaded: unknown): void {
  if (kind === "script") {
    receiver = (start) => {
      receiver = installScriptApi(start);
      void report(loaded as () => unknown);
    };
    return;
  }
  receiver = ({ input }: { input: unknown }) =>
    report(async () => {
      const { default: main } = (await loaded) as { default: unknown };
      if (typeof main !== "function") throw new Error("Its default export must be a function.");
      return main(input);
    });
}

/** Reports what the untrusted source threw while it loaded. */
export function fail(error: unknown): void {
  receiver = () => say({ type: "threw", ...faultOf(error) });
}

export function receive(json: string, value?: string): void {
  const input = parse(json);
  if (value !== undefined) input.value = value;
  receiver(input as never);
}
