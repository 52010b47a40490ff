// Holds a builtin agent to the rules of its file. They apply before the mode and the sandbox, so neither can lift them.
import { relative, resolve } from "node:path";
import { isRecord } from "../../../protocol/objects.ts";
import { userHome } from "../../config/locations.ts";
import { allowsCommand, commandDenial } from "../../core/rules/commands.ts";
import type { BoundTool, ToolRule } from "../../core/session/backend.ts";
import type { RunningTurn } from "../../core/turn/turn.ts";
import { realPath } from "../../lib/files.ts";

type Effect = ToolRule["effect"];

const strictest = (effects: Effect[]): Effect =>
  (["deny", "ask"] as const).find((each) => effects.includes(each)) ?? "allow";

/** `*` stands for any text, and `?` for one character. It backtracks only to the last star, so no pattern is slow. */
function fits(pattern: string, text: string): boolean {
  let [p, t, star, resume] = [0, 0, -1, 0];
  while (t < text.length) {
    if (pattern[p] === "*") [star, resume] = [p++, t];
    else if (pattern[p] === "?" || pattern[p] === text[t]) [p, t] = [p + 1, t + 1];
    else if (star < 0) return false;
    else [p, t] = [star + 1, ++resume];
  }
  return /^\**$/.test(pattern.slice(p));
}

/** The rules about one tool, from the last that covers all its calls. */
function rulesAbout(name: string, rules: ToolRule[]): ToolRule[] {
  // Gemini and OpenCode spell an MCP tool's name with single underscores.
  const flat = name.replaceAll("__", "_");
  const spellings = name.startsWith("mcp__") ? [name, flat, flat.slice("mcp_".length)] : [name];
  const own = rules.filter(({ tool }) => spellings.some((spelling) => fits(tool, spelling)));
  return own.slice(
    Math.max(
      0,
      own.findLastIndex(({ pattern }) => !pattern),
    ),
  );
}

const asCommand = (pattern: string) => pattern.replace(/(?<=\w)\*$/, " *");

/** A rule holds if it matches any part of the line, unless later, milder rules cover every part. */
function ruleOnCommand(rules: ToolRule[], line: string): Effect {
  const holding = rules.filter(({ effect, pattern }, at) => {
    if (effect === "allow") return false;
    const parts = line.split(/[;&|\n()`]/).map((part) => part.trim().replace(/\s+/g, " "));
    if (pattern && !commandDenial([asCommand(pattern)], line) && ![line, ...parts].some((part) => fits(pattern, part)))
      return false;
    const milder = rules.slice(at + 1).filter((later) => later.effect !== "deny" && later.effect !== effect);
    return !allowsCommand(
      milder.map((later) => asCommand(later.pattern ?? "")),
      line,
    );
  });
  return strictest(holding.map(({ effect }) => effect));
}

const lastMatch = (rules: ToolRule[], matches: (pattern: string) => boolean) =>
  rules.findLast(({ pattern }) => !pattern || matches(pattern))?.effect ?? "allow";

function ruleOnPath(rules: ToolRule[], given: string, { workdir, env }: RunningTurn): Effect {
  const absolute = resolve(workdir, given);
  const effects = [absolute, realPath(absolute)].map((path) =>
    lastMatch(rules, (written) => {
      const pattern = written.replace(/^~(?=\/)/, userHome(env)).replace(/^\.\//, "");
      const local = relative(workdir, path);
      const texts = pattern.startsWith("/") ? [path, `/${path}`, `/${local}`] : [local];
      const forms = [pattern, pattern.replaceAll("**/", ""), `${pattern.replace(/\/$/, "")}/*`];
      return forms.some((form) => texts.some((text) => fits(form, text)));
    }),
  );
  return strictest(effects);
}

function guarded(turn: RunningTurn, tool: BoundTool, groups: ToolRule[][]): BoundTool {
  const limits = groups.flat().flatMap(({ effect, pattern = "*" }) => `${effect} ${pattern}`);
  return {
    ...tool,
    async call(input, waitSignal) {
      const { command, path, name } = isRecord(input) ? input : {};
      const subject = String((tool.name === "shell" ? command : tool.name === "skill" ? name : path) ?? "");
      const effects = groups.map((rules) => {
        if (tool.name === "shell") return ruleOnCommand(rules, subject);
        if (/_file$/.test(tool.name)) return ruleOnPath(rules, subject, turn);
        return lastMatch(rules, (pattern) => fits(pattern, subject.toLowerCase()));
      });
      const effect = strictest(effects);
      if (effect === "deny")
        return {
          ok: false,
          text: `Not allowed by this agent's file. Its rules, of which the last match counts: ${limits.join("; ")}.`,
        };
      const asksAnyway = turn.mode === "ask" && /^(edit|write)_file$/.test(tool.name);
      if (effect === "ask" && !asksAnyway) {
        const call = `${tool.name} ${tool.name === "shell" ? subject : JSON.stringify(input)}`;
        const description = `The file of "${turn.agent.name}" has it ask first`;
        const decision = await turn.authorize({ kind: "tool", subject: turn.redact(call), description }, "ask");
        if (!decision.allowed) return { ok: false, text: decision.reason };
      }
      return tool.call(input, waitSignal);
    },
  };
}

const deniesAll = (groups: ToolRule[][]) =>
  groups.some((rules) => !rules[0]?.pattern && rules.every(({ effect }) => effect === "deny"));

/** Leaves out a tool that is wholly denied, and checks each call of one that has other rules. */
export function withRules(turn: RunningTurn, tool: BoundTool, all: ToolRule[][]): BoundTool[] {
  const about = (name: string) =>
    all.map((rules) => rulesAbout(name, rules)).filter((rules) => rules.some(({ effect }) => effect !== "allow"));
  // History holds every file's text.
  if (tool.name === "git_read" && about("read_file").length) return [];
  if (tool.name === "command_output") return deniesAll(about("shell")) ? [] : [tool];
  const groups = about(tool.name);
  if (deniesAll(groups)) return [];
  return [groups.length ? guarded(turn, tool, groups) : tool];
}
