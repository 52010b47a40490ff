// Listing and using playbooks, for the tools and the methods alike.
import { RookeryError } from "../../../../protocol/errors.ts";
import type { ToolArguments, ToolResult } from "../../../../protocol/methods.ts";
import type { Session } from "../../../core/session/session.ts";
import type { Caller } from "../../../core/turn/caller.ts";
import { describeFiles, findWorkflow, listFiles } from "../../library/library.ts";
import { planFor, startPlanned } from "../../library/start.ts";
import { fillParams } from "./params.ts";
import { Playbook } from "./playbook.ts";

export function describePlaybook({ description, spec, blanks }: Playbook) {
  return { description, mode: spec.mode, keywords: spec.triggers?.keywords ?? [], params: spec.params, blanks };
}

export async function listPlaybooks(session: Session) {
  const files = listFiles(session).filter(({ path }) => /\.md$/i.test(path));
  const rows = await describeFiles(session, files, ({ workflow }) => describePlaybook(workflow as Playbook));
  return rows.map(({ scope: _, ...row }) => row);
}

export async function findPlaybook(session: Session, caller: Caller, name: string) {
  const { workflow, format, ...found } = await findWorkflow(session, name, { isUser: !caller.agent });
  if (workflow instanceof Playbook) return { ...found, playbook: workflow };
  throw new RookeryError("invalid_params", `"${name}" is no playbook: its format is ${format}. Run it as a workflow.`);
}

export async function usePlaybook(
  session: Session,
  caller: Caller,
  { name, params, fills }: ToolArguments<"load_playbook">,
  { key, confirmed }: { key?: string; confirmed?: boolean },
): Promise<ToolResult<"load_playbook">> {
  const { playbook } = await findPlaybook(session, caller, name);
  const args = { ...params, fills };
  const { gaps, values } = playbook.complete(session, args);
  if (gaps.length)
    return { kind: "gaps", reply: `Nothing was started. "${name}" still needs:\n- ${gaps.join("\n- ")}` };
  const { mode, prompts = "", confirm } = playbook.spec;
  if (mode === "prompt") {
    const how = `Build a graph as follows, and start it with run_subagent_dag${confirm && !confirmed ? ", with `confirm` set" : ""}.`;
    return { kind: "guidance", reply: `${how}\n\n${fillParams(prompts, values)}` };
  }
  const start = async () => {
    const plan = await planFor(session, caller, name, { args });
    return startPlanned(session, caller, confirmed ? { ...plan, confirm: false } : plan, { key });
  };
  const earlier = session.state.run(session.state.keys.get(key ?? "")?.id ?? "");
  const { run, notices } = earlier ? { run: earlier, notices: [] } : await start();
  const standing = run.status === "queued" ? "waits for the user's confirmation" : `is ${run.status}`;
  return {
    kind: "dag",
    reply: `The run ${run.id} ${standing}. Its result arrives by itself.`,
    run_id: run.id,
    status: run.status,
    notices,
  };
}
