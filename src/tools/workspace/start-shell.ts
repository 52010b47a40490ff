// Approves and starts one of the model's commands, inside the sandbox unless it asks to leave.
import type { Action } from "../../core/state/entries.ts";
import { type Blocked, blockedBy } from "../../core/turn/blocked.ts";
import { hostSubject, sandboxFor, startShellLine } from "../../core/turn/command.ts";
import type { RunningTurn } from "../../core/turn/turn.ts";
import type { OwnedProcess } from "../../lib/processes.ts";
import type { CommandResult } from "../../lib/run-command.ts";

interface ShellRequest {
  command: string;
  write?: boolean;
  hosts?: string[];
  outside?: boolean;
}

export interface StartedShell {
  owned: OwnedProcess;
  sandboxed: boolean;
  /** Adds what the sandbox blocked to the result of a command that has ended. */
  explain(result: CommandResult): Promise<CommandResult>;
}

const HOST_NAME = /^([a-z\d_-]+(\.[a-z\d_-]+)*|\[[\da-f:]+\])(:\d{1,5})?$/;
const ASK_TO_LEAVE = 'If it must, run it again with "outside": true, which asks the user.';
const WAYS_TO_ASK: Record<Blocked["what"], string> = {
  host: 'To ask the user for them, run it again with their names in "hosts".',
  local: 'If it needs a server of the user\'s there, ask by running it again with that address in "hosts".',
  write: 'To ask to write the working directory, run it again with "write": true.',
  guarded: ASK_TO_LEAVE,
  other: ASK_TO_LEAVE,
};

export async function startShell(
  turn: RunningTurn,
  request: ShellRequest,
): Promise<StartedShell | { refusal: string }> {
  const { command } = request;
  const { workdir, taskId } = turn;
  const available = await sandboxFor(turn, workdir);
  const sandbox = request.outside ? undefined : available;
  const write = turn.mode === "edit" || request.write === true;
  const hosts = sandbox ? [...new Set(request.hosts?.map((host) => host.toLowerCase()))] : [];
  const malformed = hosts.find((host) => !HOST_NAME.test(host));
  if (malformed !== undefined)
    return { refusal: `"${malformed}" is not a host. Give a name such as example.com or example.com:8443.` };

  const sandboxed = sandbox && (write ? "write" : "read");
  const description = sandbox
    ? `Run a command in the sandbox${write ? `, and let it write ${workdir}` : ""}`
    : `Run a command in ${workdir}${available ? ", outside the sandbox" : ""}`;
  const actions: Action[] = [
    { kind: "shell", subject: command, description, sandboxed },
    ...hosts.map(
      (host): Action => ({
        kind: "network",
        subject: hostSubject(host),
        description: `Let a command in the sandbox connect to ${host}: ${command}`,
      }),
    ),
  ];
  for (const action of actions) {
    const decision = await turn.authorize(action);
    if (!decision.allowed) return { refusal: decision.reason };
  }

  const env = turn.childEnv(turn.config.passEnv, false);
  const inside = sandbox && { sandbox, write, hosts, records: turn.fileScope.records };
  const owned = await startShellLine(turn, { taskId, workdir, command, env, inside });
  // The turn's cleanups may have run while the sandbox was being set up.
  if (turn.stopped) void owned.end();
  turn.defer(async () => {
    await owned.end();
    await owned.blockedHosts;
  });
  return {
    owned,
    sandboxed: Boolean(sandbox),
    async explain(result) {
      const blocked = owned.blockedHosts && blockedBy(result, write, await owned.blockedHosts);
      if (!blocked) return result;
      const way = turn.mode === "read-only" ? "This task is read-only." : WAYS_TO_ASK[blocked.what];
      return { ...result, text: `${result.text}\n[${blocked.text} ${way}]`.trim() };
    },
  };
}
