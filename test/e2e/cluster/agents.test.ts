import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { tempDir } from "../../support/files.ts";
import { embedded, scripted } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { hostConfig, journalOf, modelWorker, startNats, startWorker, workerNamed } from "./support.ts";

const target = { agent: "agent", handle: "one" };

test("a host and its workers share one home, with its config and its installed adapters", async () => {
  const nats = await startNats();
  const adapter = "adapters/claude/node_modules/.bin/claude-agent-acp";
  const config = { cluster: nats.cluster, agents: [scripted("agent", [], { pool: "lab" })] };
  const home = tempDir({ "config.json": config, [adapter]: "#!/bin/sh\n" });
  chmodSync(join(home, adapter), 0o755);
  await Promise.all(["a", "b"].map((name) => startWorker(nats, undefined, { home, name, env: { WHERE: "worker" } })));
  const s = await embedded({}, { home });
  expect(JSON.parse((await s.say(target, "env")).output).WHERE).toBe("worker");
  for (const name of ["a", "b"])
    await expect.poll(async () => (await workerNamed(s, name))?.agents).toContain("claude");
});

test("a stateless agent on a worker is told the conversation again", async () => {
  const nats = await startNats();
  await startWorker(nats, { agents: [{ name: "agent", kind: "cli", command: "cat", readOnly: true }] });
  const s = await embedded(hostConfig(nats));
  await s.say(target, "the word is plum");
  expect((await s.say(target, "and now?")).output).toMatch(/plum.*and now\?/s);
});

test("an attachment reaches the worker's model", async () => {
  const nats = await startNats();
  await modelWorker(nats, ({ last }) => last);
  const workdir = tempDir({ "notes é.txt": "only on the host" });
  const s = await embedded(hostConfig(nats), { workdir });
  const { output } = await s.say(target, "read this", { media: [join(workdir, "notes é.txt")] });
  expect(output).toContain("only on the host");
});

test("a steer that races the turn's start or its end is heard once, or refused", async () => {
  const nats = await startNats();
  await startWorker(nats);
  const s = await embedded(hostConfig(nats));
  const taken = [];
  for (let round = 0; round < 60; round++) {
    const turn = await s.send(target, "sleep 30");
    await sleep(round * 1.5);
    const text = `<steer ${round}>`;
    const { status } = await s.steer(target, text);
    const { output } = await s.wait(turn);
    expect(output.split(text).length - 1, output).toBe(status === "injected" ? 1 : 0);
    if (status === "injected") taken.push(text);
  }
  expect(taken.length).toBeGreaterThan(0);
  expect(journalOf(s, "receipt").map(({ receipt }) => receipt)).toEqual(taken.map(() => "delivered"));
  expect((await s.say(target, "recall")).output.match(/<steer \d+>/g)).toEqual(taken);
});

test("a task still starts when the leave for its agent comes an hour late", async () => {
  const nats = await startNats();
  const clock = "const { now } = Date; process.on('SIGUSR2', () => { Date.now = () => now() + 3_600_000; });";
  const env = { NODE_OPTIONS: `--require ${join(tempDir({ "clock.cjs": clock }), "clock.cjs")}` };
  const agents = [{ name: "agent", kind: "cli", command: "cat" }];
  const worker = await startWorker(nats, { agents }, { env });
  const replies = [uses("spawn", { subagent: "agent", prompt_template: "hello", wait: true })];
  const { config } = await mockModel(({ last }) => replies.shift() ?? last);
  const s = await embedded(hostConfig(nats, config), { session: { permissions: "edit" } });
  const turn = await s.send(undefined, "go");
  const [{ approval_id }] = await s.approvals();
  worker.signal("SIGUSR2");
  // The worker has put its idle sessions away.
  await expect.poll(() => existsSync(join(worker.home, "workers/1/state/sessions.json"))).toBe(true);
  await s.call("approval.respond", { approval_id, choice: "allow" });
  expect(JSON.parse((await s.wait(turn)).output)).toMatchObject({ status: "completed", output: "hello" });
});
