import { CommanderError } from "commander";
import { messageOf, RookeryError } from "../../protocol/errors.ts";
import { EXIT, printJson, progress } from "./output.ts";
import { createProgram } from "./program.ts";

const program = createProgram();

// A reader such as `head` may leave early.
process.stdout.on("error", () => process.exit(EXIT.ok));

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode && EXIT.refused);
  const kind = error instanceof RookeryError ? error.kind : "internal_error";
  if (program.opts().json) printJson({ error: { message: kind, data: { detail: messageOf(error) } } });
  progress(messageOf(error), "red");
  process.exitCode = kind === "disconnected" ? EXIT.noHost : EXIT.refused;
}
