// Commands that the host answers itself, so they work with no model. Each is a few calls as the user.
import { type Budget, mode } from "../../protocol/common.ts";
import type { FunctionCall } from "../../protocol/config.ts";
import { type Mode, STEER_REPLIES } from "../../protocol/enums.ts";
import { RookeryError } from "../../protocol/errors.ts";
import { nearest, suggest } from "../../protocol/format/text.ts";
import { literalTask } from "../../protocol/literal-task.ts";
import type { Call } from "../../protocol/methods.ts";
import { entryOf } from "../../protocol/objects.ts";
import { parseTarget } from "../../protocol/target.ts";
import type { Agent } from "../core/session/backend.ts";
import type { PromptCommand } from "../core/session/hooks.ts";
import type { Session } from "../core/session/session.ts";
import type { HostParts } from "./request.ts";

/** What the turn was sent with. It holds for the work that the command starts. */
interface Bounds {
  permissions?: Mode;
  budget?: Budget;
}

export interface SlashCommand {
  /** Its arguments. Each upper-case word is one that it needs; the last takes the rest of the text. */
  usage: string;
  summary: string;
  run(call: Call, session_key: string, args: string[], bounds: Bounds, step: FunctionCall["step"]): Promise<string>;
}

const bullets = (lines: string[], none: string) => lines.map((line) => `- ${line}`).join("\n") || none;

const OWN_COMMANDS: Record<string, SlashCommand> = {
  agents: {
    usage: "",
    summary: "Show the roster",
    async run(call, session_key) {
      const { rows } = await call("subagents.list", { session_key });
      return bullets(
        rows.map(
          (row) =>
            `\`${row.name}\` (${row.kind}, ${row.probe_status}): ${row.probe_status === "ready" ? row.description : row.probe_detail}`,
        ),
        "",
      );
    },
  },
  ps: {
    usage: "",
    summary: "Show instances and their status",
    async run(call, session_key) {
      const { instances } = await call("subagents.instances", { session_key });
      return bullets(
        instances
          .slice(0, 100)
          .map(({ agent, handle, status, title }) => `\`${agent}/${handle}\` ${status}: ${title ?? ""}`),
        "No instances yet.",
      );
    },
  },
  spawn: {
    usage: "AGENT TASK",
    summary: "Start a task in the background",
    async run(call, session_key, [subagent = "", task = ""], bounds) {
      const { task_id, agent, handle } = await call("tools.spawn", {
        session_key,
        subagent,
        ...literalTask(task),
        ...bounds,
      });
      return `Started \`${task_id}\` on \`${handle ? `${agent}/${handle}` : agent}\`.`;
    },
  },
  send: {
    usage: "AGENT/HANDLE TEXT",
    summary: "Send an instance a turn",
    async run(call, session_key, [to = "", content = ""], bounds) {
      const { task_id } = await call("turn.send", { session_key, target: parseTarget(to), content, ...bounds });
      return `Sent as \`${task_id}\`.`;
    },
  },
  steer: {
    usage: "AGENT/HANDLE TEXT",
    summary: "Correct an instance's running turn",
    async run(call, session_key, [to = "", text = ""]) {
      return STEER_REPLIES[(await call("subagents.instance.steer", { session_key, ...parseTarget(to), text })).status];
    },
  },
  cancel: {
    usage: "WHAT",
    summary: "Cancel a task, a run or all that an AGENT/HANDLE is doing",
    async run(call, session_key, [what = ""]) {
      const { found } = what.includes("/")
        ? await call("subagent.cancel_instance", { session_key, ...parseTarget(what) })
        : await call("subagent.interrupt", { subagent_id: what });
      return found ? "Cancelled." : "Nothing of that name is running.";
    },
  },
  handoff: {
    usage: "",
    summary: "Show what the host will be told with your next turn",
    async run(call, session_key) {
      const { text } = await call("subagents.handoff", { session_key });
      return text ? `\`\`\`\n${text}\n\`\`\`` : "There is nothing to hand off.";
    },
  },
  permissions: {
    usage: "MODE",
    summary: `Set the session's mode: ${mode.options.join(", ")}`,
    async run(call, session_key, [permissions]) {
      const { info } = await call("session.configure", { session_key, permissions: permissions as "ask" });
      return `This session is now \`${info.permissions}\`.`;
    },
  },
};

/** The host's own commands, and those of its features. */
export function slashCommandsWith(added: Record<string, SlashCommand>[]): Record<string, SlashCommand> {
  const help: SlashCommand = {
    usage: "",
    summary: "List these commands",
    async run(call, session_key) {
      const { commands } = await call("commands.list", { session_key });
      return bullets(
        commands.map(({ name, usage, summary }) => `\`${`/${name} ${usage}`.trim()}\`: ${summary}`),
        "",
      );
    },
  };
  const all: Record<string, SlashCommand> = Object.assign({ help }, OWN_COMMANDS, ...added);
  return all;
}

/** A session's commands that stand for a prompt. One with the name of a command of the host's is `my:NAME`. */
export function promptCommandsOf({ slashCommands }: HostParts, session: Session): Map<string, PromptCommand> {
  const all = session.services.hooks.flatMap((hooks) => hooks.promptCommands?.(session) ?? []);
  return new Map(all.map(([name, command]) => [entryOf(slashCommands, name) ? `my:${name}` : name, command]));
}

/** The prompt that this text stands for, if it calls a skill or a command file. */
export function expandCommand(content: string, host: HostParts, session: Session): string | undefined {
  const [typed, name, rest = ""] = /^\/([^\s/]+)(?:\s+(.*))?$/s.exec(content.trim()) ?? [];
  if (!name || entryOf(host.slashCommands, name)) return undefined;
  const commands = promptCommandsOf(host, session);
  const wanted = name.toLowerCase();
  // The folder or plugin may be left out where that leaves no doubt.
  const [only, second] = [...commands.keys()].filter((each) => each.endsWith(`:${wanted}`));
  const command = commands.get(wanted) ?? (only && !second ? commands.get(only) : undefined);
  // With the slash first, an outside agent would take it for a command of its own.
  return command && `Command: ${typed}\n\n${command.expand(rest)}`;
}

function splitArguments(text: string, count: number): string[] {
  if (count <= 1) return text ? [text] : [];
  const [, first, rest = ""] = /^(\S+)\s*(.*)$/s.exec(text) ?? [];
  return first ? [first, ...splitArguments(rest, count - 1)] : [];
}

/** A one-off agent that carries out this text, if the text is a command. "/tmp is full" is none. */
export function commandAgent(
  content: string,
  { call, slashCommands }: HostParts,
  sessionId: string,
  bounds: Bounds,
): Agent | undefined {
  const [, name, rest = ""] = /^\/([a-z][\w-]*)(?:\s+(.*))?$/s.exec(content.trim()) ?? [];
  if (!name) return undefined;
  const command = entryOf(slashCommands, name);
  if (!command) {
    if (rest && !nearest(name, Object.keys(slashCommands))) return undefined;
    throw new RookeryError(
      "invalid_params",
      `There is no command /${name}. ${suggest(name, Object.keys(slashCommands))}`,
    );
  }
  const words = command.usage.split(" ").filter(Boolean);
  const args = splitArguments(rest, words.length);
  if (args.length < words.filter((word) => !word.startsWith("[")).length) {
    throw new RookeryError("invalid_params", `Usage: /${name} ${command.usage}`);
  }
  return {
    name: "host",
    kind: "function",
    stateful: false,
    confined: true,
    run: ({ step }) => command.run(call, sessionId, args, bounds, step),
  };
}
