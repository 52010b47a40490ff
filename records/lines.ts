export interface Line {
  text: string;
  offset: number;
  /** Where the next line starts. */
  next: number;
}

export const NEWLINE = 10;
const NUL = 0;
export const FIRST_READ = 4096;
const MAX_READ_BYTES = 1024 * 1024;

/** Fills the start of a buffer from a place in a file, and says how many bytes it got. */
type ReadAt = (buffer: Buffer, length: number, position: number) => number;

/** Yields the whole lines between two offsets. A caller that wants only the first can lend a buffer for it. */
export function* readLines(read: ReadAt, from: number, to: number, lent?: Buffer): Generator<Line> {
  let size = lent?.length ?? FIRST_READ;
  let position = from;
  while (position < to) {
    const length = Math.min(size, to - position);
    const buffer = lent && length <= lent.length ? lent : Buffer.allocUnsafe(length);
    const chunk = buffer.subarray(0, read(buffer, length, position));
    const hasNul = chunk.includes(NUL);
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      // A crash can leave NUL bytes over a line's end. What follows them may be a whole entry.
      const hole = hasNul ? chunk.subarray(start, end).lastIndexOf(NUL) : -1;
      if (hole >= 0) {
        yield { text: "\0", offset: position + start, next: position + start + hole + 1 };
        start += hole + 1;
      }
      yield { text: chunk.toString("utf8", start, end), offset: position + start, next: position + end + 1 };
      start = end + 1;
    }
    if (start === 0 && chunk.length < size) return;
    position += start;
    if (start === 0 || size < MAX_READ_BYTES) size *= 8;
  }
}
