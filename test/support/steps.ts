import { expect } from "vitest";
import { writeFiles } from "./files.ts";
import { withFlows } from "./flows.ts";
import { embedded } from "./hosts.ts";

/** A step on the agent `echo`. */
export const step = (id, task = id, more = {}) => ({ id, agent: "echo", task, ...more });
export const needs = (...ids) => ({ needs: ids });

/** Adds ways to run step workflows to a session from `embedded` or `served`. */
export function withSteps(session) {
  const s = withFlows(session);
  const save = (steps, top) => {
    writeFiles(s.workdir, { "steps.json": JSON.stringify({ ...top, steps }, null, 2) });
    return "steps.json";
  };
  const startSteps = (steps, top, params) => s.start(save(steps, top), params);
  const statuses = async (id) => Object.fromEntries((await s.nodes(id)).map(({ node, status }) => [node, status]));
  return {
    ...s,
    startSteps,
    statuses,
    run: async (steps, top, params) => s.waitFor(await startSteps(steps, top, params)),
    check: (steps, top, params) => s.call("workflow.validate", { workflow: save(steps, top), ...params }),
    reaches: (id, wanted) => expect.poll(() => statuses(id)).toMatchObject(wanted),
    async question() {
      await expect.poll(async () => (await s.call("approval.pending")).questions.length).toBe(1);
      const [asked] = (await s.call("approval.pending")).questions;
      return { ...asked, answer: (answer) => s.call("clarify.respond", { request_id: asked.request_id, answer }) };
    },
  };
}

export const stepHost = async (config, options) => withSteps(await embedded(config, options));
