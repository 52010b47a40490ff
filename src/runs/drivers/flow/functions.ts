// Runs a function node. Its result is journaled under the step's id.
import { entryOf } from "../../../../protocol/objects.ts";
import { modeOf } from "../../../core/state/modes.ts";
import { checkMessageSize } from "../../../core/task/start-task.ts";
import type { RunContext } from "../../driver.ts";
import { BUILTINS } from "./builtin-functions.ts";
import type { Content, Fields, FunctionNode, Message } from "./flow.ts";
import { prepareMcpCall } from "./mcp-function.ts";
import { paramsOf } from "./memory.ts";

const AGAIN = "Call it again";

/** A call that can change things is noted first. If it is then cut off, only the user can have it made again. */
async function beginEffect(context: RunContext, id: string, name: string): Promise<void> {
  const { run, session } = context;
  for (let attempt = 1; ; attempt++) {
    const key = `${id}#began@${run.attemptStart}.${attempt}`;
    if (!run.values.has(key)) {
      await context.call(key, () => true);
      return session.journal.synced();
    }
    const question = `The function "${name}" (${id}) was cut off, and may have changed something. Call it again?`;
    const answer = await context.ask(key, question, [AGAIN, "Fail the run"]);
    if (!/^(call it again|y|yes)$/i.test(answer.trim()))
      throw new Error(`"${name}" was cut off, and not called again.`);
  }
}

/** Does what has to come before the call, and returns the call. */
async function prepare(
  context: RunContext,
  id: string,
  { callee, prefilled }: FunctionNode,
  params: Fields,
): Promise<() => unknown> {
  const { session, run, signal } = context;
  if (callee.kind === "file") {
    const { runFunction } = await import("../../quickjs/run-function.ts");
    const code = { source: callee.source, file: callee.path, limits: session.setup.config.limits, signal };
    const log = (line: string) => void session.append({ type: "notice", run: run.id, text: `${id}: ${line}` });
    return () => runFunction(code, params, log);
  }
  if (callee.kind === "mcp") {
    const call = await prepareMcpCall(context, id, callee, params, prefilled);
    await beginEffect(context, id, callee.name);
    return call;
  }
  const registered = entryOf(session.setup.config.functions ?? {}, callee.name);
  if (!registered) throw new Error(`The function "${callee.name}" is no longer registered with this host.`);
  const { run: call, readOnly } = typeof registered === "function" ? { run: registered, readOnly: false } : registered;
  if (!readOnly) {
    if (modeOf(run.facts, session.state.mode) === "read-only") {
      throw new Error(
        `This run is read-only. If "${callee.name}" changes nothing, register it as { run, readOnly: true }.`,
      );
    }
    await beginEffect(context, id, callee.name);
  }
  // A copy, so that the function can't change the flow's memory.
  return () => call(structuredClone(params), { workdir: session.state.workdir, signal });
}

export async function callFunction(
  context: RunContext,
  id: string,
  node: FunctionNode,
  input: Message[],
  variables: Fields,
): Promise<Content[]> {
  const { session, run } = context;
  const { callee, prefilled = {} } = node;
  const params = () => paramsOf(input, variables, prefilled);
  const builtin = callee.kind === "builtin" ? BUILTINS[callee.name] : undefined;
  if (builtin) return context.call(id, () => builtin({ params: params(), prefilled, selected: input }, session));
  const call = run.values.has(id) ? undefined : await prepare(context, id, node, params());
  const value = await context.call(id, async () => {
    const result = (await call?.()) ?? null;
    checkMessageSize(session, JSON.stringify(result) ?? "", "Its result");
    return result;
  });
  return [{ value }];
}
