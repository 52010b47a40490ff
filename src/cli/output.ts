import { styleText } from "node:util";
import { oneLine } from "../../protocol/format/text.ts";

export const EXIT = {
  ok: 0,
  failed: 1,
  refused: 2,
  waiting: 3,
  noHost: 4,
  noTurn: 5,
  unsupported: 6,
  interrupted: 130,
} as const;

/** Agents' text stays text: control characters could move the cursor, retitle the window or hide a command. */
export function plain(text: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it removes
  return text.replace(/\r\n/g, "\n").replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
}

type Style = Parameters<typeof styleText>[0];

export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return stream.isTTY && !process.env.NO_COLOR ? styleText(style, text) : text;
}

const STATUS_STYLES: [RegExp, Style][] = [
  [/^(completed|ready)$/, "green"],
  [/^running$/, "cyan"],
  [/^(failed|missing)$/, "red"],
  [/^(interrupted|exception|paused|attention)$/, "yellow"],
];

/** A line of a result. */
export function print(text: string): void {
  process.stdout.write(`${plain(text)}\n`);
}

/** An agent's reply. A pipe or a file gets it exactly. */
export function printReply(text: string): void {
  process.stdout.write(`${process.stdout.isTTY ? plain(text) : text}${text.endsWith("\n") ? "" : "\n"}`);
}

export function printJson(value: unknown): void {
  process.stdout.write(
    `${JSON.stringify(value).replace(/[\x7f-\x9f]/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`)}\n`,
  );
}

export function progress(text: string, style: Style = "dim"): void {
  process.stderr.write(`${paint(style, plain(text), process.stderr)}\n`);
}

/** Says what went wrong beside the work. The command goes on, but doesn't exit 0. */
export function failAtExit(problem: string): void {
  progress(problem, "red");
  process.once("exit", (code) => {
    process.exitCode = code || EXIT.failed;
  });
}

/** Prints `value` for programs with --json, and otherwise what `forPeople` prints. */
export function result(json: boolean | undefined, value: unknown, forPeople: string | (() => void)): void {
  if (json) printJson(value);
  else if (typeof forPeople === "string") print(forPeople);
  else forPeople();
}

/** Prints the reply to a request that may have found nothing to act on, and gives the exit code. */
export function acknowledge(
  json: boolean | undefined,
  reply: unknown,
  ok: boolean,
  done: string,
  notDone: string,
): number {
  result(json, reply, ok ? done : notDone);
  return ok ? EXIT.ok : EXIT.failed;
}

/** Aligned columns. On a terminal the last is cut to fit. */
export function printTable(header: string[], body: string[][]): void {
  const rows = [header, ...body.map((row) => row.map((cell) => plain(oneLine(cell, 400))))];
  const widths = header.map((_, column) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const taken = widths.slice(0, -1).reduce((sum, width) => sum + width + 2, 0);
  const room = Math.max(24, (process.stdout.columns ?? Infinity) - taken);
  const lines = rows.map((row, line) =>
    row.map((cell, column) => {
      const fitted = column === row.length - 1 ? oneLine(cell, Math.min(room, 400)) : cell.padEnd(widths[column] ?? 0);
      const style = line === 0 ? "dim" : STATUS_STYLES.find(([pattern]) => pattern.test(cell))?.[1];
      return style ? paint(style, fitted) : fitted;
    }),
  );
  process.stdout.write(`${lines.map((cells) => cells.join("  ").trimEnd()).join("\n")}\n`);
}

export function age(sinceMs: number): string {
  const seconds = Math.max(0, Math.round((Date.now() - sinceMs) / 1000));
  const [size, unit] = (
    [
      [86_400, "d"],
      [3600, "h"],
      [60, "m"],
    ] as const
  ).find(([length]) => seconds >= length) ?? [1, "s"];
  return `${Math.floor(seconds / size)}${unit}`;
}
