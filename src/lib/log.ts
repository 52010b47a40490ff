import { createRequire } from "node:module";
import type { Logger } from "pino";

export type Log = Pick<Logger, "info" | "warn" | "error">;

/** A log file that costs nothing, pino's import included, until there is something to say. */
export function openLog(path: string): Log {
  let logger: Logger | undefined;
  const at =
    (level: keyof Log) =>
    (...args: unknown[]) => {
      try {
        const pino: typeof import("pino") = createRequire(import.meta.url)("pino");
        logger ??= pino(
          { base: { pid: process.pid } },
          pino.destination({ dest: path, sync: true, mode: 0o600 }).on("error", () => {}),
        );
        (logger[level] as (...args: unknown[]) => void)(...args);
      } catch {
        // With the disk full there is nowhere left to say so, and the caller has its own error.
      }
    };
  return { info: at("info"), warn: at("warn"), error: at("error") };
}
