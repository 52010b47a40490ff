import { Argument, type Command } from "commander";
import { Context } from "../context.ts";
import { connectIfRunning } from "../host-process.ts";
import { print } from "../output.ts";

/** Each script passes the words up to the cursor back to this command, and offers files if it prints nothing. */
const SCRIPTS = {
  bash: `_rookery() {
  COMPREPLY=()
  local name
  while IFS= read -r name; do
    COMPREPLY+=("$(printf %q "$name")")
  done < <(rookery completion bash -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _rookery rookery`,
  zsh: `#compdef rookery
_rookery() {
  local -a names=(\${(f)"$(rookery completion zsh -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a names || _files
}
compdef _rookery rookery`,
  fish: `function __rookery
  set -l current (commandline -ct)
  rookery completion fish -- (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c rookery -a '(__rookery)'`,
};

/** What the host knows that fits an argument or an option's value. It is never started for this. */
async function liveNames(placeholder: string, session: string | undefined): Promise<string[]> {
  if (!/^(session|agent|agent\/handle|instance|what|tasks?|run|id|question)$/.test(placeholder)) return [];
  const client = await connectIfRunning();
  if (!client) return [];
  try {
    const { call } = client;
    if (placeholder === "session") return (await call("session.list", {})).sessions.map(({ id }) => id);
    if (placeholder === "question") {
      const { requests, questions } = await call("approval.pending", { session_id: session });
      return [...requests.map((each) => each.approval_id), ...questions.map((each) => each.request_id)];
    }
    const session_key = await new Context(client, { session }).findSession();
    if (placeholder === "agent")
      return (await call("subagents.list", { session_key, workdir: process.cwd() })).rows.map(({ name }) => name);
    if (!session_key) return [];
    const { tasks } = await call("tasks.list", { session_key, kind: placeholder === "run" ? "dag" : undefined });
    const { instances } = await call("subagents.instances", { session_key });
    return [
      ...(placeholder === "run" ? [] : instances.map(({ agent, handle }) => `${agent}/${handle}`)),
      ...(placeholder === "agent/handle" || placeholder === "instance" ? [] : tasks.map(({ id }) => id)),
    ];
  } finally {
    client.close();
  }
}

async function candidates(program: Command, before: string[], current: string): Promise<string[]> {
  let command = program;
  let position = 0;
  let session: string | undefined;
  const options = () => [...new Set([...command.options, ...program.options])];
  for (const rest = [...before]; rest.length; ) {
    const word = rest.shift();
    const option = options().find(({ long, short }) => word === long || word === short);
    const below = !position && command.commands.find((each) => each.name() === word);
    if (below) command = below;
    else if (!option) position++;
    else if (option.required) {
      if (!rest.length) return option.argChoices ?? liveNames(option.name(), session);
      const value = rest.shift();
      if (option.name() === "session") session = value;
    }
  }
  if (current.startsWith("-")) return [...options().flatMap(({ long }) => long ?? []), "--help"];
  if (!position && command.commands.length) return command.commands.map((each) => each.name());
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[position] ?? (last?.variadic ? last : undefined);
  // After the agent, spawn's `task` is text.
  if (!argument || (position && command.name() === "spawn")) return [];
  const isQuestion = !position && ["approve", "answer"].includes(command.name());
  return argument.argChoices ?? liveNames(isQuestion ? "question" : argument.name().toLowerCase(), session);
}

export function addCompletionCommand(program: Command): void {
  program
    .command("completion")
    .description("print a script that completes commands and names in your shell")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .argument("[words...]", "the script passes these, to get what completes the last")
    .action(async (shell: keyof typeof SCRIPTS, words: string[]) => {
      const current = words.at(-1);
      if (current === undefined) return print(SCRIPTS[shell]);
      for (const name of await candidates(program, words.slice(0, -1), current))
        if (name.startsWith(current)) print(name);
    });
}
