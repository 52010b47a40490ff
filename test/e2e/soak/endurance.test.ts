import { join } from "node:path";
import { expect, test } from "vitest";
import { lines, tempDir } from "../../support/files.ts";
import { served, sessionApi } from "../../support/hosts.ts";
import { finish, JOBS, loadSetting } from "./load.ts";
import { LOAD_SECONDS } from "./size.ts";

const MB = 2 ** 20;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

test(`${LOAD_SECONDS} s of a mixed load leave memory and descriptors flat`, async () => {
  const { config, workdir, forget } = await loadSetting();
  const log = join(tempDir(), "memory");
  const NODE_OPTIONS = `--expose-gc --import ${new URL("report-memory.mjs", import.meta.url)}`;
  const host = await served(config, { workdir, env: { NODE_OPTIONS, MEMORY_LOG: log } });
  let [sessions, tags] = [0, 0];
  for (const end = Date.now() + LOAD_SECONDS * 1000; Date.now() < end || sessions < 8; ) {
    const s = sessionApi(host.client.call, (await host.client.call("session.create", { workdir })).session_id);
    const watching = await host.client.subscribe(s.id, () => {});
    const approved = [];
    const thrice = Object.entries(JOBS).flatMap((job) => [job, job, job]);
    const jobs = await Promise.all(thrice.map(([kind, start]) => start(s, `${kind}${++tags}`, { workdir, approved })));
    await finish(s, jobs, approved);
    await watching.unsubscribe();
    await s.call("session.close");
    forget();
    process.kill(host.pid(), "SIGUSR2");
    await expect.poll(() => lines(log).length).toBe(++sessions);
  }

  // The first quarter loads and compiles code, so the second is held against the last.
  const samples = lines(log).map((line) => JSON.parse(line));
  const quarter = (n, key) =>
    median(samples.slice((sessions * (n - 1)) >> 2, (sessions * n) >> 2).map((each) => each[key]));
  const [before, after] = [2, 4].map((n) => ({
    heapMb: quarter(n, "heapUsed") / MB,
    residentMb: quarter(n, "rss") / MB,
    descriptors: quarter(n, "descriptors"),
  }));
  console.log(`${tags} jobs in ${sessions} sessions:`, before, "then", after);
  expect(after.heapMb).toBeLessThan(before.heapMb + 4);
  // This has the sandbox's threads and what the allocator keeps, so it swings widely.
  expect(after.residentMb).toBeLessThan(before.residentMb + 150);
  expect(after.descriptors).toBeLessThanOrEqual(before.descriptors + 2);
});
