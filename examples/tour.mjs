// A tour of Rookery on any git repository, with no key and no network: npm run tour -- /my/repo
// It starts a host of its own in a temporary home, and only reads the repository.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { createHost } from "rookery";
import { connect } from "rookery/client";

const workdir = resolve(process.env.INIT_CWD ?? ".", process.argv[2] ?? ".");
const home = mkdtempSync(join(tmpdir(), "rookery-tour-"));
const step = (title) => console.log(`\n━━ ${title}\n`);

// The surveyor is a real ACP agent without a model. This second row is the same program with steering turned off.
const surveyor = fileURLToPath(new URL("../dist/surveyor.js", import.meta.url));
const plain = {
  name: "plain",
  kind: "acp",
  command: process.execPath,
  args: [surveyor, "--no-steering"],
  readOnly: true,
};
const host = await createHost({ home, listen: { port: 0 }, config: { agents: [plain] } });
const client = await connect({ home });

try {
  const { session_id: session_key } = await client.call("session.create", { workdir, permissions: "read-only" });
  const replyTo = async ({ task_id }) => {
    const { output, error } = await client.call("task.wait", { task_id });
    return output ?? `(failed) ${error}`;
  };

  /** Sends a turn, and returns once the agent has begun to answer. */
  async function startTurn(target, content) {
    let begun;
    const streaming = new Promise((resolve) => (begun = resolve));
    const subscription = await client.subscribe(session_key, ({ type, payload }) => {
      if ((type === "token.delta" || type === "error") && payload.target?.agent === target.agent) begun();
    });
    const turn = await client.call("turn.send", { session_key, target, content });
    await streaming;
    await subscription.unsubscribe();
    return turn;
  }

  step(`1. A three-node DAG on ${workdir}`);
  const run = await client.call("tools.run_subagent_dag", {
    session_key,
    task_summary: "Find the files that need a look",
    background: false,
    nodes: [
      { id: "largest", subagent: "surveyor", prompt_template: "List the 5 largest files." },
      { id: "notes", subagent: "surveyor", prompt_template: "List the changed files and the TODOs." },
      {
        id: "hotspots",
        subagent: "surveyor",
        depends_on: ["largest", "notes"],
        prompt_template: "Summarize:\n{{ largest.output }}\n{{ notes.output }}",
      },
    ],
  });
  console.log(
    `${run.status}: ${run.summary.completed} of ${run.summary.total} nodes\n\n${run.terminal_outputs[0]?.text}`,
  );

  step("2. Talk to one node's instance, which remembers its work");
  const target = { agent: "surveyor", handle: "largest" };
  console.log(await replyTo(await client.call("turn.send", { session_key, target, content: "Expand the first one." })));

  step("3. Steer a running turn");
  const slow = "Watch for 60 seconds, then list the 5 largest files.";
  const correction = "Stop watching, and give an overview instead. Top 3.";
  const turn = await startTurn(target, slow);
  const steer = (to) => client.call("subagents.instance.steer", { session_key, ...to, text: correction });
  console.log(`asked:   ${slow}\nsteered: ${correction}\nstatus:  ${(await steer(target)).status}\n`);
  console.log(await replyTo(turn));
  const { turns } = await client.call("subagents.instance.history", { session_key, ...target });
  console.log(`\nreceipt: ${turns.find((row) => row.steer).receipt}`);

  step("4. When a steer can't land, it says so and starts nothing");
  console.log(`an idle instance:          ${(await steer(target)).status}`);
  const other = { agent: "plain", handle: "busy" };
  await startTurn(other, slow);
  console.log(`an agent without steering: ${(await steer(other)).status}`);
  await client.call("turn.cancel", { session_key, target: other });

  step("5. The handoff block that the host agent would get with your next message");
  console.log((await client.call("subagents.handoff", { session_key })).text);
  console.log(`\nThose records are still there. Remove them with: rm -r ${home}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  client.close();
  await host.close();
}
