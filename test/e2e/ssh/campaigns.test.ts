import { join } from "node:path";
import { expect, test } from "vitest";
import { campaigning, exitOnDisk, HELD, machineContract } from "../../support/campaigns.ts";
import { read, writeFiles } from "../../support/files.ts";
import { embedded, isAlive, rookery, served } from "../../support/hosts.ts";
import { startSshd } from "../../support/sshd.ts";

machineContract(async (s) => (await s.call("oncall.machine.add", (await startSshd()).machine)).machine.id);

async function overSsh() {
  const sshd = await startSshd();
  const s = campaigning(await embedded(), "box");
  await s.call("oncall.machine.add", sshd.machine);
  return { ...s, sshd };
}

test("with sshd stopped in mid-job: unknown, then the right exit status, one submission, one report", async () => {
  const s = await overSsh();
  const { trials } = await s.run(`${HELD}; exit 7`);
  await s.trialsAre("running");
  await s.sshd.stop();
  await s.trialsAre("unknown");
  s.release();
  await exitOnDisk(trials[0]);
  await s.restart();
  expect(await s.status()).toMatchObject({ status: "running", unreachable: expect.stringMatching(/refused/) });
  await s.sshd.start();
  expect(await s.ended()).toMatchObject({ status: "failed", unreachable: undefined, trials: [{ exit_code: 7 }] });
  expect([s.starts(), s.reports().length]).toEqual([["t1"], 1]);
});

test("a stop that can't reach the machine says so, and is carried out when it can", async () => {
  const s = await overSsh();
  await s.run(`echo $$ >job; ${HELD}`);
  await expect.poll(s.starts).toHaveLength(1);
  await s.sshd.stop();
  const stop = await s.call("oncall.stop", { campaign: "job" });
  expect(stop).toMatchObject({ status: "stopping", stopped: [], unconfirmed: ["t1"] });
  expect(isAlive(read(s.workdir, "job"))).toBe(true);
  await expect(s.call("oncall.machine.remove", { id: "box" })).rejects.toThrow(/in use/);
  await s.sshd.start();
  expect(await s.ended()).toMatchObject({ status: "stopped", trials: [{ status: "killed" }] });
  expect(isAlive(read(s.workdir, "job"))).toBe(false);
});

test("trials submitted while the machine is away start once it is back", async () => {
  const s = await overSsh();
  const plan = { objective: "Run it", objective_kind: "complete", connection: "box", command: HELD };
  const budget = { budget_total: 1, budget_unit: "hour", budget_meter: "compute" };
  await s.call("tools.ops_declare", { campaign: "job", remote_dir: s.workdir, ...plan, ...budget });
  await s.sshd.stop();
  expect((await s.call("tools.ops_submit", { campaign: "job", configs: [{}] })).problem).toMatch(/refused/);
  s.release();
  await s.sshd.start();
  await s.trialsAre("succeeded");
  expect(s.starts()).toEqual(["t1"]);
});

test("machines are added, checked and removed, and a changed host key is never accepted", async () => {
  const [sshd, s] = [await startSshd(), await served()];
  const cli = (...args) => rookery(["oncall", "machine", ...args], { home: s.home, cwd: s.workdir });
  await cli("add", "gpu", "box", "--ssh-config", sshd.machine.ssh_config, "--max-jobs", "3");
  expect((await cli("list")).stdout).toMatch(/gpu +3 +box/);
  expect(await cli("doctor", "gpu")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(join(sshd.dir, ".rookery/jobs")),
  });
  writeFiles(sshd.dir, { known_hosts: `[127.0.0.1]:${sshd.port} ${read(sshd.dir, "user.pub")}` });
  expect(await cli("doctor", "gpu")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/Host key verification failed/),
  });
  await cli("remove", "gpu");
  expect((await cli("list")).stdout).not.toContain("gpu");
});
