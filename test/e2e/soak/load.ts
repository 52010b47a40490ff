// A mixed load: one job of each kind, each with a tag that no other has.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { lines, tempDir } from "../../support/files.ts";
import { scripted } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

// biome-ignore-start lint/suspicious/noTemplateCurlyInString: the workflows' own placeholders
const WORKFLOWS = {
  "steps.json": {
    execution_mode: "streaming",
    steps: [
      { id: "a", agent: "acp", task: "sleep 40 ${input}.a" },
      { id: "b", agent: "acp", task: "sleep 20 ${input}.b" },
      { id: "c", agent: "acp", task: "${input}.c ${a} ${b}", needs: ["a", "b"] },
    ],
  },
  "script.js": `export const meta = { name: "script", description: "Three items through two stages" };
const replies = await pipeline(
  [1, 2, 3],
  (n) => agent(\`sleep \${n * 15} \${args.tag}.\${n}\`, { agent: "acp" }),
  (reply) => agent(\`again \${reply}\`, { agent: "acp" }),
);
return replies.join("; ");`,
  "flow.json": {
    arium: {
      agents: [{ name: "acp" }],
      ariums: [{ name: "inner", agents: [{ name: "acp" }], workflow: { start: "acp", edges: [], end: ["acp"] } }],
      workflow: { start: "acp", edges: [{ from: "acp", to: ["inner"] }], end: ["inner"] },
    },
  },
};
// biome-ignore-end lint/suspicious/noTemplateCurlyInString: the workflows' own placeholders

/** The config and the working directory that the load needs. `heard` gives each prompt that the ACP agent got. */
export async function loadSetting() {
  const log = join(tempDir(), "prompts");
  const model = await mockModel(({ first, all }) =>
    all.includes("(no output)") ? `${first} appended` : uses("shell", { command: `echo ${first} >> effects` }),
  );
  return {
    config: { ...model.config, agents: [scripted("acp", [`--log=${log}`, `--state=${tempDir()}`])] },
    workdir: tempDir(WORKFLOWS),
    heard: () => lines(log),
    /** What the mocks keep of finished work would otherwise slow a long run down. */
    forget() {
      writeFileSync(log, "");
      model.requests.length = 0;
      model.server.clearRequests();
    },
  };
}

const times = (list, item) => list.filter((each) => each === item).length;

const ofTask = (s, task, expected) => ({
  id: task.task_id,
  status: async () => (await s.call("tasks.list", { id: task.task_id, kind: task.turn_id && "chat" })).tasks[0]?.status,
  check: async () => expect((await s.wait(task)).output).toContain(expected),
});

const ofRun = (s, { run_id }, expected) => ({
  id: run_id,
  status: async () => (await s.call("workflow.detail", { run_id })).run.status,
  check: async () => expect((await s.call("workflow.detail", { run_id })).run.result).toContain(expected),
});

/** Each resolves once the host has acknowledged it, with the ways to ask for its `status` and to `check` its result. */
export const JOBS = {
  spawn: async (s, tag) => ofTask(s, await s.spawn("acp", `sleep 60 ${tag}`), `done 60 ${tag}`),

  turn: async (s, tag) => ofTask(s, await s.send({ agent: "acp", handle: "chat" }, tag, { busy: "queue" }), tag),

  async steer(s, tag) {
    const target = { agent: "acp", handle: tag };
    const job = ofTask(s, await s.spawn("acp", `sleep 150 ${tag}`, { instance: tag }), `done 150 ${tag}`);
    await sleep(75);
    const answer = await s.steer(target, `steer ${tag}`).catch(unlessDisconnected);
    if (answer?.status !== "injected") return job;
    const receipts = async () => (await s.history(target)).filter((row) => row.steer).map((row) => row.receipt);
    async function check() {
      await job.check();
      expect(await receipts()).toEqual([expect.stringMatching(/delivered|unread/)]);
    }
    return { ...job, check };
  },

  async dag(s, tag) {
    const leaves = ["a", "b", "c"].map((id) => ({
      id: `${tag}${id}`,
      subagent: "acp",
      prompt_template: `sleep 30 ${tag}.${id}`,
    }));
    const ids = leaves.map(({ id }) => id);
    const join = {
      id: `${tag}z`,
      subagent: "acp",
      prompt_template: `${tag}.z {{ ${ids[2]}.output }}`,
      depends_on: ids,
    };
    return ofRun(s, await s.dag([...leaves, join], { background: true }), `${tag}.z sleeping done 30 ${tag}.c`);
  },

  async steps(s, tag) {
    const run = await s.call("workflow.run", { workflow: "./steps.json", input: tag });
    return ofRun(s, run, `${tag}.c sleeping done 40 ${tag}.a sleeping done 20 ${tag}.b`);
  },

  async script(s, tag) {
    const run = await s.call("workflow.run", { workflow: "./script.js", args: { tag } });
    return ofRun(s, run, [1, 2, 3].map((n) => `again sleeping done ${n * 15} ${tag}.${n}`).join("; "));
  },

  flow: async (s, tag) => ofRun(s, await s.call("workflow.run", { workflow: "./flow.json", input: tag }), tag),

  async approval(s, tag, { workdir, approved }) {
    const job = ofTask(s, await s.spawn("general", tag), `${tag} appended`);
    async function check() {
      await job.check();
      expect(times(lines(workdir, "effects"), tag)).toBeGreaterThan(0);
      expect(times(lines(workdir, "effects"), tag)).toBeLessThanOrEqual(times(approved, `echo ${tag} >> effects`));
    }
    return { ...job, check };
  },

  async campaign(s, tag, { workdir }) {
    const command = `echo ${tag} >> ${join(workdir, "submissions")}; sleep 0.3`;
    const { id } = await s.call("oncall.run", { name: tag, command, budget_seconds: 600 });
    const view = () => s.call("oncall.status", { campaign: id });
    async function check() {
      expect((await view()).trials).toMatchObject([{ exit_code: 0 }]);
      expect(times(lines(workdir, "submissions"), tag)).toBe(1);
    }
    return { id, status: async () => (await view()).status, check };
  },
};

export function unlessDisconnected(error) {
  if (error.kind !== "disconnected") throw error;
}

/** Does what a user would, once: allows each command that waits, noting it in `approved`, and retries what was cut off. */
export async function attend(s, approved) {
  for (const { approval_id, command } of (await s.call("approval.pending")).requests) {
    approved.push(command);
    await s.call("approval.respond", { approval_id, choice: "allow" });
  }
  for (const id of await interruptedIn(s)) await s.call("task.resolve", { task_id: id, decision: "retry" });
}

async function interruptedIn(s) {
  const { tasks } = await s.call("tasks.list");
  const nodes = tasks.flatMap(({ nodes }) => nodes);
  return new Set(nodes.filter(({ status }) => status === "interrupted").map(({ task_id }) => task_id));
}

/** Attends to a session until all these jobs have completed and nothing runs, then checks each result. */
export async function finish(s, jobs, approved) {
  const unfinished = async () => {
    await attend(s, approved);
    const statuses = await Promise.all(jobs.map(async (job) => `${job.id} ${await job.status()}`));
    const busy = (await s.call("system.status")).busy_sessions ? ["something still runs"] : [];
    // A kill can take a campaign's acknowledgement and leave the campaign, which is then none of the jobs.
    const open = (await s.call("oncall.list")).campaigns.filter(({ ended_at }) => !ended_at);
    return [...statuses.filter((status) => !/ (completed|done)$/.test(status)), ...busy, ...open];
  };
  await expect.poll(unfinished, { timeout: 60_000, interval: 50 }).toEqual([]);
  for (const job of jobs) await job.check();
}
