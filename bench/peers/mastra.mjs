// Mastra's workflows on libsql, without input validation or logging. Building the workflow is not timed.
import { join } from "node:path";
import { Mastra } from "@mastra/core/mastra";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { LibSQLStore } from "@mastra/libsql";
import { z } from "zod";

const UNTYPED = { inputSchema: z.any(), outputSchema: z.any() };
const step = (id, execute) => createStep({ id, ...UNTYPED, execute });

function levelsOf(tasks) {
  const levelOf = new Map();
  return Object.values(
    Object.groupBy(tasks, ({ id, parents }) => levelOf.set(id, parents.length && levelOf.get(parents[0]) + 1).get(id)),
  );
}

/** A level of one task is a step, and a wider one a `foreach`, which is much faster than `parallel`. */
function byLevels(workflow, { tasks, work }) {
  const levels = levelsOf(tasks);
  for (const [i, level] of levels.entries()) {
    if (level.length === 1) {
      workflow.then(step(`level${i}`, async () => work()));
      continue;
    }
    const places = new Map(levels[i - 1]?.map(({ id }, place) => [id, place]));
    const items = async ({ inputData }) =>
      level.map(({ delay, parents }) => ({ delay, inputs: parents.map((parent) => inputData[places.get(parent)]) }));
    const each = step(`level${i}`, async ({ inputData }) => work(inputData.delay));
    workflow.map(items).foreach(each, { concurrency: level.length });
  }
}

/** A chain can also be one step that is repeated. */
function asLoop(workflow, { tasks, work }) {
  workflow.dountil(
    step("link", async () => work()),
    async ({ iterationCount }) => iterationCount >= tasks.length,
  );
}

const form = (build, storageVersion) => async (contest) => {
  const draft = createWorkflow({ id: "bench", ...UNTYPED, options: { validateInputs: false, storageVersion } });
  build(draft, contest);
  const storage = new LibSQLStore({ id: "bench", url: `file:${join(contest.directory, "mastra.db")}` });
  const mastra = new Mastra({ workflows: { bench: draft.commit() }, storage, logger: false });
  await mastra.getStorage().init();
  return {
    async run() {
      const { status, error } = await (await mastra.getWorkflow("bench").createRun()).start({ inputData: "go" });
      if (status !== "success") throw new Error(`The run ended as ${status}.`, { cause: error });
    },
    close: () => storage.close(),
  };
};

// Storage version 1 writes the whole run at each save, and version 2 only what changed.
export const steps = form(byLevels, 1);
export const stepsStoringChanges = form(byLevels, 2);
export const loop = form(asLoop, 1);
export const loopStoringChanges = form(asLoop, 2);
