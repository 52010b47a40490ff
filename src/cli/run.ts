import { CommanderError } from "commander";
import { messageOf, RookeryError } from "../../protocol/errors.ts";
import { EXIT, failAtExit, printJson, progress } from "./output.ts";
import { createProgram } from "./program.ts";

const program = createProgram();

/** Whether the command would go on writing for ever. */
let streams = false;
program.hook("preAction", (_program, command) => {
  streams = Boolean(command.opts().follow) || ["mcp", "acp"].includes(command.name());
});

// A reader such as `head` may leave early. That is no failure, and no success either: the work decides the exit code.
process.stdout.once("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") failAtExit(`The output could not be written: ${error.message}`);
  if (streams) process.exit();
});
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode && EXIT.refused;
  else {
    const kind = error instanceof RookeryError ? error.kind : "internal_error";
    if (program.opts().json) printJson({ error: { message: kind, data: { detail: messageOf(error) } } });
    progress(messageOf(error), "red");
    process.exitCode = kind === "disconnected" ? EXIT.noHost : EXIT.refused;
  }
}
