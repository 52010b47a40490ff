import { RookeryError } from "../../protocol/errors.ts";
import type { workflowTools } from "../../protocol/methods/workflow-tool.ts";
import type { Run } from "../core/state.ts";
import { waitFor } from "../core/waiting.ts";
import { planFor, startPlanned } from "../runs/workflows/start.ts";
import { callKey } from "./delegating.ts";
import { runReport } from "./reports.ts";
import type { HostTools } from "./tool.ts";

export const workflowToolHandlers: HostTools<keyof typeof workflowTools> = {
  async workflow(given, { session, caller }) {
    const { name = given.workflow, args, task, maxConcurrent, maxCostUsd, wait = true } = given;
    if (!name) throw new RookeryError("invalid_params", "name: is required");
    const key = callKey(caller, given);
    const earlier = session.state.keys.get(key ?? "") as Run | undefined;
    const options = { key, concurrency: maxConcurrent, budget: maxCostUsd ? { usd: maxCostUsd } : undefined };
    const { run, notices } = earlier
      ? { run: earlier, notices: [] }
      : await startPlanned(session, caller, await planFor(session, caller, name, { input: task, args }), options);
    if (!wait) return { run_id: run.id, status: run.status, notices };
    await waitFor(session, caller, run);
    return { ...runReport(session, run), notices };
  },
};
