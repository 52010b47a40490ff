import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { startOf } from "./media.ts";

const UTF_16: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };
const ESCAPED = "This file is not UTF-8. In lines that aren't, each byte outside ASCII is shown as \\xNN.";

/**
 * A file's lines, each passed through `mask`. No encoding is guessed: only a BOM says that a file is UTF-16.
 * `note` says how a line that isn't UTF-8 is shown. `name` is for errors.
 */
export async function* textLines(
  file: string,
  name: string,
  mask: (text: string) => string,
): AsyncGenerator<{ text: string; note?: string }> {
  const binary = () => new Error(`${name} is not UTF-8 text, nor a PDF or a PNG, JPEG, GIF or WebP image.`);
  const wide = UTF_16[(await startOf(file)).toString("hex", 0, 2)];
  if (wide) {
    const whole = new TextDecoder(wide).decode(await readFile(file));
    if (whole.includes("\0")) throw binary();
    for (const text of whole.replace(/\r?\n$/, "").split(/\r\n?|\n/))
      yield { text: mask(text), note: "This file is not UTF-8, but UTF-16." };
    return;
  }
  // One character for each byte, so that nothing is lost before a line is judged.
  const input = createReadStream(file, "latin1");
  let isFirst = true;
  try {
    for await (const raw of createInterface({ input, crlfDelay: Infinity })) {
      if (raw.includes("\0")) throw binary();
      const line = isFirst ? raw.replace(/^\xef\xbb\xbf/, "") : raw;
      isFirst = false;
      const bytes = Buffer.from(line, "latin1");
      const decoded = bytes.toString();
      const masked = mask(decoded);
      if (isUtf8(bytes)) yield { text: masked };
      // A secret is known in its decoded form, and wouldn't be found among escapes.
      else yield { text: masked === decoded ? escapeBytes(line) : masked, note: ESCAPED };
    }
  } finally {
    input.destroy();
  }
}

const escapeBytes = (line: string) => line.replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);
