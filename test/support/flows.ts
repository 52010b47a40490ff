import { cpSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { ROOT, tempDir, writeFiles } from "./files.ts";
import { embedded, fn } from "./hosts.ts";

/** A `workflow` section that runs these nodes in turn. */
export const line = (...names) => ({
  start: names[0],
  edges: names.slice(1).map((name, i) => ({ from: names[i], to: [name] })),
  end: [names.at(-1)],
});

export const flow = (arium) => stringify({ arium }, { aliasDuplicateObjects: false });

/** A node on a roster agent. */
export const on = (agent, name, more = {}) => ({ name, agent, ...more });
export const calling = (function_name, name, more = {}) => ({ name, function_name, ...more });

export function claimProject() {
  const workdir = tempDir();
  cpSync(join(ROOT, "examples", "claim-review"), workdir, { recursive: true });
  return workdir;
}

/** Adds ways to run workflows to a session from `embedded` or `served`. */
export function withFlows(s) {
  const wait = async (run_id) => (await s.call("workflow.wait", { run_id })).run;
  const start = async (workflow, params) => (await s.call("workflow.run", { workflow, ...params })).run_id;
  const save = (arium) => {
    writeFiles(s.workdir, { "flow.yaml": typeof arium === "string" ? arium : flow(arium) });
    return "flow.yaml";
  };
  return {
    ...s,
    start,
    waitFor: wait,
    runNamed: async (name, params) => wait(await start(name, params)),
    startFlow: (arium, params) => start(save(arium), params),
    run: async (arium, params) => wait(await start(save(arium), params)),
    check: (arium, params) => s.call("workflow.validate", { workflow: save(arium), ...params }),
    nodes: async (run_id) => (await s.call("dag.get", { run_id })).run.files,
    async trust(files = {}) {
      writeFiles(s.workdir, files);
      const listed = await s.call("trust.list", { workdir: s.workdir });
      await s.call("trust.accept", { files: listed.files.map(({ path, sha256 }) => ({ path, sha256 })) });
    },
  };
}

export const flowHost = async (config, options) => withFlows(await embedded(config, options));

export const says = (name, text) => fn(name, () => text);
export const pure = (run) => ({ run, readOnly: true });
