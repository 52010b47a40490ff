import { count, inSession, method, text, usage } from "../common.ts";
import { taskReport } from "../views.ts";

const ofTurn = { ...inSession, task_id: text };

export const editorMethods = {
  "turn.settle": method(
    "Returns once a host turn, the background work that the host started since, and the wake-ups from that, have all ended or need a decision. `last` is the latest turn among them; `usage` is the session's.",
    ofTurn,
    { last: taskReport, usage },
  ),
  "turn.abort": method("Cancels all that `turn.settle` would wait for.", ofTurn, { cancelled: count }),
};
