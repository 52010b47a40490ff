// 20 tasks on real agents, against a mock model that answers at once: on warm processes, and with a process for each.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { LLMock } from "@copilotkit/aimock";
import { OFFLINE } from "../test/e2e/vendors/offline.mjs";
import { installAgents, runOffline } from "../test/e2e/vendors/sandbox.mjs";
import { inTempDir, timed, withHost } from "./support.mjs";

const AGENTS = ["claude", "codex"];
const TASKS = 20;
const THIS_FILE = fileURLToPath(import.meta.url);

/** Rows that differ in name share no process. */
function timeTasks(preset, command, env, rowCount) {
  const agents = Array.from({ length: rowCount }, (_, i) => ({ name: `a${i}`, kind: "acp", preset, command }));
  const run = (host) =>
    inTempDir(async (workdir) => {
      const { session_id } = await host.call("session.create", { workdir });
      const nodes = Array.from({ length: TASKS }, (_, i) => ({
        id: `n${i}`,
        subagent: `a${i % rowCount}`,
        prompt_template: "Say done.",
      }));
      return timed(async () => {
        const { status } = await host.call("tools.run_subagent_dag", {
          session_id,
          task_summary: "bench",
          nodes,
          background: false,
        });
        if (status !== "completed") throw new Error(`The run on ${preset} ended as ${status}.`);
      });
    });
  return withHost({ agents, limits: { concurrency: 4 } }, run, { env });
}

async function measure(name, url, HOME) {
  const { env, files } = OFFLINE[name](url);
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(join(HOME, file)), { recursive: true });
    writeFileSync(join(HOME, file), typeof content === "string" ? content : JSON.stringify(content));
  }
  const command = name === "claude" ? "claude-agent-acp" : "codex-acp";
  const seconds = async (rowCount) =>
    (
      (await timeTasks(name, command, { ...env, HOME, PATH: `${process.env.AGENTS_PATH}:/usr/bin:/bin` }, rowCount)) /
      1000
    ).toFixed(1);
  // The warm run comes first, so that it is the one that pays for a new HOME.
  return `warm ${await seconds(1)} s, a process for each ${await seconds(TASKS)} s`;
}

export default async function (report) {
  const path = await installAgents(AGENTS);
  for (const name of AGENTS) {
    const { status, stdout } = runOffline([THIS_FILE, name], path, ["ignore", "pipe", "inherit"]);
    if (status !== 0) throw new Error(`The benchmark of ${name} failed.`);
    report(`${TASKS} tasks on ${name}, 4 at a time`, stdout.trim());
  }
}

if (process.argv[1] === THIS_FILE) {
  const model = new LLMock({ port: 0, host: "127.0.0.1" });
  model.addFixture({ match: { predicate: () => true }, response: { content: "done" } });
  const url = await model.start();
  console.log(await inTempDir((home) => measure(process.argv[2], url, home)));
  await model.stop();
}
