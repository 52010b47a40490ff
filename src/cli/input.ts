// What a person types or pipes.
import { once } from "node:events";
import { fstatSync } from "node:fs";
import { RookeryError } from "../../protocol/errors.ts";
import { failAtExit, progress } from "./output.ts";

const MAX_INPUT_BYTES = 64 * 2 ** 20;

/**
 * How long a pipe may stay silent before it counts as one that nobody writes to. A shell's pipe may have a slow command
 * at its other end. A socket is what a program leaves open when it starts a child.
 */
const FIRST_BYTE_MS = { pipe: 5000, socket: 500 };

const HOW_TO_WAIT = "End the command with - to wait for it.";

function decode(bytes: Buffer): string {
  // As Windows PowerShell writes files.
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    progress(`Standard input has bytes that are not ${encoding.toUpperCase()}. Each became \ufffd.`, "yellow");
    return new TextDecoder(encoding).decode(bytes);
  }
}

async function readAll(): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    size += chunk.length;
    if (size > MAX_INPUT_BYTES)
      throw new RookeryError("limit_exceeded", `Standard input is over ${MAX_INPUT_BYTES / 2 ** 20} MiB.`);
    chunks.push(chunk);
  }
  return decode(Buffer.concat(chunks));
}

/** What was piped or redirected without a `-` to announce it. */
async function readIfGiven(): Promise<string> {
  const stat = fstatSync(0);
  if (stat.isFile()) return readAll();
  if (!stat.isFIFO() && !stat.isSocket()) return "";
  const { stdin } = process;
  const silence = Promise.withResolvers<false>();
  // The immediate lets bytes that are already there be seen first, however late this process got to run.
  const timer = setTimeout(
    () => setImmediate(silence.resolve, false),
    FIRST_BYTE_MS[stat.isFIFO() ? "pipe" : "socket"],
  );
  const spoke = await Promise.race([once(stdin, "readable"), silence.promise]).finally(() => clearTimeout(timer));
  if (spoke) return readAll();
  if (stat.isFIFO()) progress(`Nothing came on standard input, so this goes on without. ${HOW_TO_WAIT}`, "yellow");
  stdin.once("readable", () => {
    if (stdin.readableLength) failAtExit(`Standard input came too late, and was not sent. ${HOW_TO_WAIT}`);
  });
  stdin.unref();
  return "";
}

/** A last word of `-` waits for standard input, however long that takes. */
export async function inputOf(words: string[], readsUnasked = true): Promise<{ typed: string; piped: string }> {
  if (words.at(-1) === "-") return { typed: words.slice(0, -1).join(" "), piped: await readAll() };
  return { typed: words.join(" "), piped: readsUnasked ? await readIfGiven() : "" };
}

export const paragraphs = (...texts: string[]) => texts.filter((text) => /\S/.test(text)).join("\n\n");

/** Words given as several arguments, followed by standard input. */
export async function textOf(words: string[], { readsUnasked = true } = {}): Promise<string> {
  const { typed, piped } = await inputOf(words, readsUnasked);
  return paragraphs(typed, piped);
}
