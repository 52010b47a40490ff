// Reads a command line into the simple commands that it would run.
import { createRequire } from "node:module";
import type { Command, CommandArgument, Redirection, SyntaxNode, WordPart } from "unbash";

/** A word as the program gets it, or undefined if that is known only when it runs. */
export type Word = string | undefined;

export interface SimpleCommand {
  /** The `NAME=value` words before it. */
  assignments: string[];
  words: Word[];
}

export interface CommandLine {
  /** Also those in substitutions, loops and functions. */
  commands: SimpleCommand[];
  /** It only runs these commands: it has no expansion, control flow or redirection to a file. */
  plain: boolean;
}

const PLAIN_NODES = new Set<SyntaxNode["type"]>([
  "Script",
  "Statement",
  "CompoundList",
  "AndOr",
  "Pipeline",
  "Subshell",
  "BraceGroup",
  "Redirected",
  "Command",
  "Assignment",
  "FileDescriptor",
  "Word",
  "Literal",
  "Glob",
  "SingleQuoted",
  "DoubleQuoted",
]);

const isFixed = (part: WordPart): boolean =>
  part.type === "DoubleQuoted" ? part.parts.every(isFixed) : PLAIN_NODES.has(part.type);

function wordOf(word: CommandArgument): Word {
  if (word.type === "Assignment") return word.text;
  return (word.parts ?? []).every(isFixed) ? word.value : undefined;
}

function simpleCommand({ name, prefix, args }: Command): SimpleCommand {
  const isGlob = name?.parts?.some(({ type }) => type === "Glob");
  return {
    assignments: prefix.flatMap((each) => (each.type === "Assignment" ? each.text : [])),
    words: name ? [isGlob ? undefined : wordOf(name), ...args.map(wordOf)] : [],
  };
}

/** `2>&1` and `>/dev/null`. `&>` is left out, because sh reads it as the end of the command. */
function isHarmless({ operator, target }: Extract<Redirection, { type: "Redirect" }>): boolean {
  if (operator === ">&") return /^\d$/.test(target?.text ?? "");
  return [">", ">>", "<"].includes(operator) && target?.text === "/dev/null";
}

let unbash: typeof import("unbash") | undefined;

/** Undefined if the line has a syntax error. */
export function readCommandLine(line: string): CommandLine | undefined {
  unbash ??= createRequire(import.meta.url)("unbash") as typeof import("unbash");
  const { parse, forEachChild } = unbash;
  const read: CommandLine = { commands: [], plain: true };
  const nodes: SyntaxNode[] = [parse(line)];
  for (const node of nodes) {
    if (node.type === "Script" && node.errors?.length) return undefined;
    if (node.type === "Command") read.commands.push(simpleCommand(node));
    read.plain &&= node.type === "Redirect" ? isHarmless(node) : PLAIN_NODES.has(node.type);
    forEachChild(node, (child) => void nodes.push(child));
  }
  return read;
}
