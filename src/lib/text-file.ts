import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { startOf } from "./media.ts";

const UTF_16: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };
const ESCAPED = "This file is not UTF-8. In lines that aren't, each byte outside ASCII is shown as \\xNN.";

interface Line {
  text: string;
  /** How it is shown, if it isn't UTF-8. */
  note?: string;
}

type Mask = (text: string) => string;

/** `raw` has one character for each byte. */
function lineOf(raw: string, mask: Mask): Line {
  const bytes = Buffer.from(raw, "latin1");
  const decoded = bytes.toString();
  const masked = mask(decoded);
  if (isUtf8(bytes)) return { text: masked };
  // A secret is known in its decoded form, and wouldn't be found among escapes.
  if (masked !== decoded) return { text: masked, note: ESCAPED };
  return { text: raw.replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`), note: ESCAPED };
}

/**
 * A file's lines, each decoded and masked only if it is asked for. No encoding is guessed: only a BOM says that a file
 * is UTF-16. `name` is for errors.
 */
export async function* textLines(file: string, name: string, mask: Mask): AsyncGenerator<() => Line> {
  const binary = () => new Error(`${name} is not UTF-8 text, nor a PDF or a PNG, JPEG, GIF or WebP image.`);
  const wide = UTF_16[(await startOf(file)).toString("hex", 0, 2)];
  if (wide) {
    const whole = new TextDecoder(wide).decode(await readFile(file));
    if (whole.includes("\0")) throw binary();
    for (const text of whole.replace(/\r?\n$/, "").split(/\r\n?|\n/))
      yield () => ({ text: mask(text), note: "This file is not UTF-8, but UTF-16." });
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
      yield () => lineOf(line, mask);
    }
  } finally {
    input.destroy();
  }
}
