import { glob, readdir } from "node:fs/promises";
import { join } from "node:path";
import { oncallTools } from "../../../protocol/methods/oncall/index.ts";
import type { Home } from "../../../records/home.ts";
import type { RunningTurn } from "../../core/turn/turn.ts";
import { hostTools } from "../../tools/tool.ts";
import type { Feature } from "../feature.ts";
import { listed } from "../workspaces/git.ts";
import { Campaigns } from "./campaigns.ts";
import { machinesOf } from "./machines.ts";
import { oncallHandlers } from "./methods.ts";
import { oncallToolHandlers } from "./tools.ts";

/** These change nothing, so the main agent and MCP clients have them too. */
const READING = ["ops_campaigns", "ops_tune_status"];

const isOncall = (turn?: RunningTurn) => turn?.agent.name === "oncall";

/** A local trial's `$TRIAL_DIR` lies in its campaign's record, and nothing else has what it wrote there. */
async function checkNoOutputs(home: Home, id: string): Promise<void> {
  const folders: string[] = [];
  for await (const name of glob("*/*/out/", { cwd: home.records(id) })) {
    const folder = join(home.records(id), name);
    if ((await readdir(folder)).length) folders.push(folder);
  }
  if (folders.length) throw new Error(`Its trials wrote files. Move or delete them first: ${listed(folders.sort())}`);
}

export const oncall: Feature = {
  methods: oncallHandlers,
  tools: hostTools(oncallTools, oncallToolHandlers, (name) => ({
    offeredTo: (turn) => isOncall(turn) || (READING.includes(name) && (turn?.isHost ?? true)),
    listedFor: isOncall,
  })),
  agentTypes: [
    {
      name: "oncall",
      description:
        "Runs long jobs (training, solvers, sweeps) here or over SSH, and decides on their results. It replies once they are submitted; the report comes later by itself.",
      systemPrompt:
        "You run long jobs as campaigns. Look at the project first, then call ops_declare once and ops_submit, and end your turn saying what was submitted. Never wait, sleep or poll: the host watches the jobs and wakes you with an <inbox> block when there is something to decide. When woken, submit more, kill, or just end your turn if other trials still run. Call ops_finish when the objective is reached or can't be. Claim only what the readings show.",
    },
  ],
  hooks: { beforeDelete: checkNoOutputs },
  start: machinesOf,
  attach: (session, host) => session.service(Campaigns).attach(machinesOf(host)),
  stop: (host) => machinesOf(host).close(),
};
