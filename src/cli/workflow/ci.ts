// `workflow run --ci`: nobody is there to ask, and nothing may outlive the job.

import { existsSync, mkdtempDisposableSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Client, connect } from "../../../protocol/connect.ts";
import { isRunId, isStuck, sessionIdOf } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import { oneLine, plural } from "../../../protocol/format/text.ts";
import { resolveHome } from "../../../protocol/serve-file.ts";
import type { RunDetail } from "../../../protocol/views.ts";
import type { Context } from "../context.ts";
import { insideAgent } from "../host-process.ts";
import { EXIT, progress } from "../output.ts";
import { newWorkdir } from "../project.ts";
import { watchWaiting } from "../waiting.ts";
import { conclude, type FollowFlags } from "./follow-run.ts";
import { RunView } from "./run-view.ts";

/** What the job's host takes from the user's home. Sessions and trust stay apart. */
const SHARED = ["config.json", "agents", "adapters", "workflows", "playbooks", "functions"];

/** Runs `job` against a host in this process, on a home of its own, that trusts the current directory. */
export async function withOwnHost(job: (client: Client) => Promise<number>): Promise<number> {
  if (insideAgent) throw new RookeryError("forbidden", "--ci trusts the project, which only the user can do.");
  const { createHost } = await import("../../host.ts");
  await using cleanup = new AsyncDisposableStack();
  const home = cleanup.use(mkdtempDisposableSync(join(tmpdir(), "rookery-ci-"))).path;
  for (const name of SHARED)
    if (existsSync(join(resolveHome(), name))) symlinkSync(join(resolveHome(), name), join(home, name));
  const host = cleanup.adopt(await createHost({ home, listen: { port: 0 } }), (own) => own.close());
  const { files } = await host.call("trust.list", { workdir: newWorkdir() });
  await host.call("trust.accept", { files });
  const client = await connect({ home });
  return await job(client).finally(() => client.close());
}

/** What a completed run, or one at any depth below it, left undone. */
async function gapIn(client: Client, { run, failed }: RunDetail): Promise<string | undefined> {
  if (run.caveat || failed) return `In "${run.name}": ${run.caveat ?? `${plural(failed, "step")} failed.`}`;
  const { tasks } = await client.call("tasks.list", { session_key: sessionIdOf(run.id), id: run.id });
  for (const { task_id: run_id = "" } of tasks[0]?.nodes ?? []) {
    const gap = isRunId(run_id) && (await gapIn(client, await client.call("workflow.detail", { run_id })));
    if (gap) return gap;
  }
  return undefined;
}

/** Follows a run to its end. Whatever would wait for a person is refused, and reported. */
export async function followUnattended(
  context: Context<FollowFlags>,
  run_id: string,
  afterSeq: number,
): Promise<number> {
  const { client } = context;
  const view = new RunView(run_id);
  const refuse = (what: string, reply: Promise<unknown>) => {
    view.note(what, "yellow");
    // It may have been withdrawn meanwhile.
    reply.catch(() => {});
  };
  const feedback = "This is an unattended run, so nothing can be approved.";
  client.onQuestion(({ method, params }) => {
    if (method === "approval.request") {
      const denial = client.call("approval.respond", { approval_id: params.approval_id, choice: "deny", feedback });
      refuse(`Denied to ${params.origin.name}: ${oneLine(params.command, 300)}`, denial);
    } else if (method === "clarify.request") {
      const refusal = client.call("clarify.respond", { request_id: params.request_id, answer: `No. ${feedback}` });
      refuse(`Declined: ${oneLine(params.question, 300)}`, refusal);
    }
  });
  let signalled = false;
  for (const signal of ["SIGTERM", "SIGINT"]) {
    process.on(signal, () => {
      signalled = true;
      refuse("Cancelling…", client.call("workflow.stop", { run_id }));
    });
  }
  const stopWatching = watchWaiting(client, { id: run_id }, (text) => view.waiting(text));
  const ended = Promise.withResolvers<void>();
  const show = (event: SessionEvent) => {
    view.show(event);
    const { type, payload } = event;
    if (type === "dag.run_completed" && payload.run_id === run_id) ended.resolve();
    if (type !== "dag.node_updated" || !payload.task_id || !isStuck(payload)) return;
    const decision = { task_id: payload.task_id, decision: "abandon", message: payload.error } as const;
    refuse(`Abandoned: ${payload.node}`, client.call("task.resolve", decision));
  };
  client.subscribe(sessionIdOf(run_id), show, { afterSeq }).catch(ended.reject);
  await ended.promise.finally(() => {
    stopWatching();
    view.close();
  });
  const detail = await client.call("workflow.detail", { run_id });
  const code = await conclude(context, detail);
  if (signalled) return EXIT.interrupted;
  const gap = code === EXIT.ok && (await gapIn(client, detail));
  if (gap) progress(`A build job doesn't pass on part of the work. ${gap}`, "red");
  return gap ? EXIT.failed : code;
}
