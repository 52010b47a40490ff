// How long it takes to do one step of a chain again, up to the run's end: node bench/redo.ts
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createHost } from "../src/host.ts";

const instant = { name: "instant", kind: "function" as const, readOnly: true, run: () => "ok" };

for (const length of [10, 5000]) {
  using scratch = mkdtempDisposableSync(join(tmpdir(), "rookery-bench-"));
  const config = { agents: [instant], limits: { tasksPerRun: length } };
  const host = await createHost({ home: join(scratch.path, "home"), config, env: { HOME: scratch.path } });
  const steps = Array.from({ length }, (_, i) => ({
    id: `s${i}`,
    agent: "instant",
    task: "Go",
    needs: i ? [`s${i - 1}`] : [],
  }));
  writeFileSync(join(scratch.path, "chain.json"), JSON.stringify({ steps }));
  const { session_id } = await host.call("session.create", { workdir: scratch.path });
  const { run_id } = await host.call("workflow.run", { session_id, workflow: "chain.json" });
  await host.call("workflow.wait", { run_id });
  for (const [which, node] of Object.entries({ last: `s${length - 1}`, first: "s0" })) {
    const start = performance.now();
    await host.call("workflow.redo", { run_id, node });
    const { run } = await host.call("workflow.wait", { run_id });
    if (run.status !== "completed") throw new Error(run.error);
    console.log(`${length} steps, the ${which}: ${Math.round(performance.now() - start)} ms`);
  }
  await host.close();
}
