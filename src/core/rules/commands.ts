// Command patterns. Allowing reads them narrowly and denying reads them widely, so that doubt never lets a command run.
import { basename } from "node:path";
import { readCommandLine, type SimpleCommand, type Word } from "./shell.ts";

const SHELLS = ["sh", "bash", "dash", "zsh", "eval", "su", "watch"];
/** Programs that run a command given in their arguments. */
const WRAPPERS = new Set([
  ...SHELLS,
  ..."builtin command doas env exec find flock ionice nice nohup npx setsid stdbuf sudo time timeout xargs".split(" "),
]);
const MAX_NESTING = 4;
/** Past this many arguments, one that a wrapper runs is not looked for: the search is quadratic. */
const MAX_WRAPPED_WORDS = 500;

const wordsOf = ({ assignments, words }: SimpleCommand) => [...assignments, ...words];

/** The words of a pattern that is one simple command, without its final `*`. */
function readPattern(pattern: string): { words: Word[]; open: boolean } | undefined {
  // A command copied from a web page can hold no-break spaces.
  const typed = pattern.replaceAll("\u00a0", " ");
  const fixed = typed.replace(/(^|\s)\*\s*$/, "");
  const open = fixed !== typed;
  if (open && !fixed.trim()) return { words: [], open };
  const read = readCommandLine(fixed);
  const [command, ...others] = read?.plain ? read.commands : [];
  // An entry such as `make >/dev/null` or `make &` says more than its words, and stands only for itself.
  return command && !others.length && !/[<>&]/.test(fixed) ? { words: wordsOf(command), open } : undefined;
}

/** True if the line is one of the patterns, or if each of its commands matches one. */
export function allowsCommand(patterns: readonly string[], line: string): boolean {
  if (patterns.includes(line)) return true;
  const read = patterns.length ? readCommandLine(line) : undefined;
  if (!read?.plain || !read.commands.length) return false;
  const rules = patterns.flatMap((pattern) => readPattern(pattern) ?? []);
  return read.commands
    .map(wordsOf)
    .every((given) =>
      rules.some(
        ({ words, open }) => (open || given.length === words.length) && words.every((word, i) => word === given[i]),
      ),
    );
}

const isOption = (word: Word) => word?.startsWith("-") ?? false;

function wordMatches(pattern: string, word: string): boolean {
  if (!pattern.includes("*")) return pattern === word;
  return new RegExp(`^${pattern.split("*").map(RegExp.escape).join(".*")}$`, "s").test(word);
}

/** The pattern's options may stand anywhere, and other options may come between its words, as in `git -C . push`. */
function mayMatch([program = "*", ...wanted]: string[], [name, ...args]: Word[]): boolean {
  if (name === undefined) return true;
  if (!wordMatches(basename(program), basename(name))) return false;
  const has = (pattern: string, word: Word) => word === undefined || wordMatches(pattern, word);
  if (!wanted.filter(isOption).every((option) => args.some((word) => has(option, word)))) return false;
  const operands = wanted.filter((word) => !isOption(word));
  let found = 0;
  for (const [index, word] of args.entries()) {
    const operand = operands[found];
    if (operand === undefined || word === undefined) return true;
    if (wordMatches(operand, word)) found++;
    // What stands before the first operand is options and their values: `git stash push` is no `git push`.
    else if (!found && !isOption(word) && !isOption(args[index - 1])) return false;
  }
  return found === operands.length;
}

/** `sudo $COMMAND`, or a shell that reads its script from its input. */
function runsUnknown(words: Word[]): boolean {
  if (words[0] === "find") return words.some((word, i) => word === undefined && /^-(exec|ok)/.test(words[i - 1] ?? ""));
  const isOwn = (word: Word, i: number) =>
    word !== undefined && (WRAPPERS.has(basename(word)) || /^[-\d]|=/.test(word) || isOption(words[i - 1]));
  const program = words.findIndex((word, i) => !isOwn(word, i));
  return program < 0
    ? /^(ba|da|z)?sh$/.test(basename(words.findLast((word) => !/^-\w$/.test(word ?? "")) ?? ""))
    : words[program] === undefined;
}

/** Each command in the line, and what it may pass on to another program. Undefined if the line can't be read. */
function possibleCommands(line: string, depth = 0): Word[][] | undefined {
  const read = depth > MAX_NESTING ? undefined : readCommandLine(line);
  if (!read) return undefined;
  const all: Word[][] = [];
  for (const { words } of read.commands) {
    if (words.length) all.push(words);
    if (!WRAPPERS.has(basename(words[0] ?? ""))) continue;
    if (words.length > MAX_WRAPPED_WORDS || runsUnknown(words)) return undefined;
    let inShell = false;
    for (const [index, word] of words.entries()) {
      const isScript = inShell && (words[0] === "eval" || /^-\w*c$/.test(words[index - 1] ?? ""));
      inShell ||= SHELLS.includes(basename(word ?? ""));
      const inner = isScript ? word !== undefined && possibleCommands(word, depth + 1) : [];
      if (!inner) return undefined;
      all.push(...inner);
      if (index && word !== undefined) all.push(words.slice(index));
    }
  }
  return all;
}

/** Why these `deny` patterns refuse the line, if they do. A pattern also covers any further arguments. */
export function commandDenial(patterns: readonly string[], line: string): string | undefined {
  if (!patterns.length) return undefined;
  const commands = possibleCommands(line);
  if (!commands)
    return "what this command runs can't be told, so it can't be checked against deny.commands. Write it out in plain shell";
  for (const pattern of patterns) {
    const rule = readPattern(pattern)?.words.filter((word) => word !== undefined);
    const match = rule && commands.find((words) => mayMatch(rule, words));
    if (match?.includes(undefined))
      return `it may match "${pattern}" in deny.commands. If it doesn't, write its variables and substitutions out`;
    if (match || (!rule && line.includes(pattern))) return `it matches "${pattern}" in deny.commands`;
  }
}
