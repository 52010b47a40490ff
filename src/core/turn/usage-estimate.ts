// Usage for an external agent that reported none, so that a cap on tokens still holds.
import type { Agent } from "../session/backend.ts";
import type { Session } from "../session/session.ts";
import { capsOver } from "../state/budgets.ts";
import type { TurnRecord } from "../state/state.ts";

const CHARS_PER_TOKEN = 4;

export const tokensIn = (text: string) => Math.ceil(text.length / CHARS_PER_TOKEN);

/**
 * Counts what the journal shows of a turn that has ended, as if each tool call were a request that reads all before it.
 * The agent's own instructions can't be seen, so this is low. With no cap to hold, the usage is better left unknown.
 */
export function estimateUnreported(session: Session, turn: TurnRecord, agent: Agent): void {
  const mayUseModel = (agent.kind === "acp" || agent.kind === "cli") && !agent.metered;
  const reported = turn.spent?.input !== undefined || turn.spent?.output !== undefined;
  if (!mayUseModel || reported || session.closed || turn.task.facts.kind === "command") return;
  if (!capsOver(session.state, turn.task, "tokens").length) return;
  let context = tokensIn(session.promptAt(turn.prompt));
  let input = context;
  let output = 0;
  for (const entry of turn.entries.map((ref) => session.journal.read(ref))) {
    if (entry.type === "tool.ended") {
      context += tokensIn(entry.preview);
      input += context + output;
    } else if (entry.type === "tool") output += tokensIn(entry.name + JSON.stringify(entry.input));
    else if (entry.type === "text") output += tokensIn(entry.text);
  }
  session.append({ type: "usage", turn: turn.id, input, output, estimated: true });
}
