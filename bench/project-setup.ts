// How long a project's set-up takes to read, with none, 10 and 1,000 agent files and as many skills.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createHost } from "../src/host.ts";

async function time(work: () => Promise<unknown>): Promise<string> {
  const start = performance.now();
  await work();
  return `${(performance.now() - start).toFixed(1)} ms`;
}

for (const count of [0, 10, 1000]) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "rookery-bench-")));
  const workdir = join(root, "project");
  mkdirSync(workdir);
  for (let i = 0; i < count; i++) {
    for (const path of [`agents/a${i}.md`, `skills/s${i}/SKILL.md`].map((name) => join(workdir, ".claude", name))) {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, `---\ndescription: Number ${i}.\ntools: Read, Grep\n---\n${"Work well. ".repeat(200)}`);
    }
  }
  const host = await createHost({ home: join(root, "home"), env: { HOME: root } });
  await host.call("trust.accept", await host.call("trust.list", { workdir }));
  // A file that has only just changed is not cached.
  await sleep(200);
  const first = await time(() => host.call("session.create", { workdir }));
  const again = await time(() => host.call("system.status", { workdir }));
  const all = await time(() => host.call("setup.files", { workdir }));
  console.log(`${count} of each: first session ${first}, a later request ${again}, with skills ${all}`);
  await host.close();
  rmSync(root, { recursive: true });
}
