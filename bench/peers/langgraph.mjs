// LangGraph's functional API, which has no barrier between steps. "async" is the fastest durability that outlives a crash.
import { join } from "node:path";
import { entrypoint, task } from "@langchain/langgraph";

function runner({ tasks, work }, checkpointer) {
  const step = task("step", async (delay, _inputs) => work(delay));
  const graph = entrypoint({ name: "bench", checkpointer }, async () => {
    const outputs = new Map();
    for (const { id, parents, delay, onlyWaits } of tasks) {
      const inputs = Promise.all(parents.map((parent) => outputs.get(parent)));
      outputs.set(
        id,
        inputs.then((given) => step(delay, onlyWaits ? [] : given)),
      );
    }
    return (await Promise.all(outputs.values())).at(-1);
  });
  return () => graph.invoke("go", { configurable: { thread_id: "bench" }, durability: "async" });
}

export async function functional(contest) {
  const { SqliteSaver } = await import("@langchain/langgraph-checkpoint-sqlite");
  const saver = SqliteSaver.fromConnString(join(contest.directory, "checkpoints.db"));
  // The first read makes the tables.
  await saver.getTuple({ configurable: { thread_id: "bench" } });
  return { run: runner(contest, saver), close: () => saver.db.close() };
}

export const notDurable = (contest) => ({ run: runner(contest), close() {} });
