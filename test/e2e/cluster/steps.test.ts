import { expect, test } from "vitest";
import { tempDir } from "../../support/files.ts";
import { rookery, scripted, served } from "../../support/hosts.ts";
import { startNats, startWorker } from "./support.ts";

test("steps go to the pool that they name, or to any, and an agent unknown there is the worker's default", async () => {
  const nats = await startNats();
  const config = { agents: [scripted("usual")], defaultAgent: "usual" };
  await Promise.all(["near", "far"].map((pool) => startWorker(nats, config, { pool, env: { WHERE: `in-${pool}` } })));
  const steps = [
    { id: "first", agent: "here", task: "env" },
    { id: "pinned", agent: "placeholder", task: "env", needs: ["first"], affinity: { worker_pool: "far" } },
    { id: "loose", agent: "usual", task: "env", remote: true },
    { id: "sum", agent: "here", task: "saw ${first.WHERE} ${pinned.WHERE} ${loose.WHERE}", needs: ["pinned", "loose"] },
  ];
  const workdir = tempDir({ "spread.json": { steps } });
  const s = await served({ cluster: nats.cluster, agents: [scripted("here")] });
  const { code, stdout, stderr } = await rookery(["workflow", "run", "spread.json"], {
    home: s.home,
    cwd: workdir,
    env: { WHERE: "at-home" },
  });
  expect({ code, stdout }, stderr).toEqual({
    code: 0,
    stdout: expect.stringMatching(/saw at-home in-far in-(near|far)/),
  });
  expect(stderr).toContain('has no agent "placeholder", so its default, "usual", does this.');
});
