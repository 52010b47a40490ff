// From a step workflow's file to the answer of `workflow.validate`: reading, parsing and every check.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { median, ms, timed, withHost } from "./support.mjs";

const STEPS = 10_000;
const ROUNDS = 5;

const config = {
  agents: [{ name: "instant", kind: "function", readOnly: true, run: () => "ok" }],
  limits: { tasksPerRun: STEPS },
};

const ids = Array.from({ length: STEPS }, (_, i) => `s${i}`);
const step = (id, needs, cited = needs[0]) => ({
  id,
  agent: "instant",
  needs,
  task: `Go on from \${${cited ?? "input"}}.`,
});

const SHAPES = {
  chain: ids.map((id, i) => step(id, i ? [ids[i - 1]] : [])),
  "chain that cites distant steps": ids.map((id, i) => (i ? step(id, [ids[i - 1]], ids[i >> 1]) : step(id, []))),
  "fan and a join": ids.map((id, i) => step(id, i === STEPS - 1 ? ids.slice(1, -1) : i ? [ids[0]] : [])),
};

const WRITERS = { json: (value) => JSON.stringify(value, null, 2), yaml: stringify };

export default (report) =>
  withHost(config, async ({ call }, workdir) => {
    const { session_id } = await call("session.create", { workdir });
    async function validate(workflow) {
      const { errors, nodes } = await call("workflow.validate", { session_id, workflow });
      if (nodes.length !== STEPS) throw new Error(errors.join("\n"));
    }
    for (const [shape, steps] of Object.entries(SHAPES)) {
      const figures = [];
      for (const [extension, write] of Object.entries(WRITERS)) {
        const times = [];
        const text = write({ steps });
        for (let round = 0; round < ROUNDS; round++) {
          // A new file each time, so that nothing is remembered.
          const file = join(workdir, `${round}.${extension}`);
          writeFileSync(file, text);
          times.push(await timed(() => validate(file)));
        }
        figures.push(`${extension} ${ms(median(times))} (slowest ${ms(Math.max(...times))})`);
      }
      report(`Validating 10,000 steps: ${shape}`, figures.join(", "));
    }
  });
