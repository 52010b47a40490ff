import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { asValue, meets } from "../../../src/features/oncall/readings.ts";
import { said } from "../../../src/features/oncall/ssh.ts";
import { campaigning, HELD, machineContract } from "../../support/campaigns.ts";
import { fakeClock } from "../../support/clock.ts";
import { lines, ROOT, read } from "../../support/files.ts";
import { embedded, isAlive, rookery, served } from "../../support/hosts.ts";

machineContract(async (s) => (await s.call("oncall.machine.add", { id: "local", max_jobs: 2 })).machine.id);

test("a process that has taken a dead supervisor's id is not mistaken for it, or signalled", async () => {
  const s = campaigning(await embedded());
  const { trials } = await s.run(`echo $$ >job; ${HELD}`);
  await expect.poll(s.starts).toHaveLength(1);
  const pidFile = join(trials[0].log, "..", "pid");
  await s.restart(() => {
    const [supervisor, identity] = read(pidFile).split(" ");
    process.kill(Number(supervisor), "SIGKILL");
    writeFileSync(pidFile, `${process.pid} ${identity}`);
  });
  const [trial] = (await s.ended()).trials;
  expect(trial).toMatchObject({
    status: "failed",
    exit_code: undefined,
    reason: expect.stringMatching(/supervisor died/),
  });
  expect([s.starts().length, isAlive(read(s.workdir, "job"))]).toEqual([1, false]);
});

test("a job gets the session's environment without its keys, and a condition ends it", async () => {
  const s = campaigning(await embedded({}, { env: { COLOUR: "teal", OPENAI_API_KEY: "sk-not-for-any-job" } }));
  const readings = [{ name: "loss", command: 'tail -n 1 "$TRIAL_LOG"' }];
  await s.run(`env >env; echo 0.5; echo 1e-3; ${HELD}`, { readings, condition: "loss < 0.01", check_seconds: 1 });
  expect(await s.ended()).toMatchObject({ status: "done", trials: [{ status: "killed", readings: { loss: 0.001 } }] });
  expect(lines(s.workdir, "env").filter((line) => /^COLOUR|KEY|TOKEN/.test(line))).toEqual(["COLOUR=teal"]);
});

test("a reading is its last line however that was printed, and one that hangs or is silent gives none", async () => {
  const s = campaigning(await embedded({}, { clock: fakeClock() }));
  const commands = {
    windows: String.raw`printf '\357\273\2770.5\r\n\r\n'`,
    hangs: "echo 1; echo $$ >pid; while [ -e hold ]; do sleep 0.1; done",
    silent: "echo oops >&2",
    bar: String.raw`printf '10%%\r100%%'`,
  };
  const readings = Object.entries(commands).map(([name, command]) => ({ name, command }));
  const [{ log }] = (await s.run(HELD, { readings })).trials;
  await s.trialsAre("running");
  await s.host().close();
  // The campaign's own copy of the script, with a limit that a test can wait for.
  const script = '. "$0/../machine.sh"; READING_SECONDS=2; measure "$0"';
  const { stdout } = await promisify(execFile)("sh", ["-c", script, dirname(log)]);
  const values = said(stdout, "reading").map(([, name, value]) => [name, asValue(value)]);
  expect(Object.fromEntries(values)).toEqual({ windows: 0.5, bar: "100%" });
  expect([isAlive(read(s.workdir, "pid")), read(dirname(log), "reading-silent.err")]).toEqual([false, "oops\n"]);
});

test("a process that SIGKILL has ended is no survivor, however slow the machine was to send it", async () => {
  const script = `. "$0"; mark="nothing has this;" now=0
    # Each look at the clock finds ten seconds gone.
    read_clock() { now=$((now + 10000)); }
    trap '' TERM
    detach sleep 600 >/dev/null 2>&1
    sweep $! && echo "$! is gone"`;
  const { stdout } = await promisify(execFile)("sh", ["-c", script, join(ROOT, "src/features/oncall/machine.sh")]);
  expect([stdout, isAlive(Number.parseInt(stdout, 10))]).toEqual([expect.stringContaining("is gone"), false]);
});

test.each([
  ['v contains "1.0"', "build 1.5", false],
  ["v contains 007", "step 7", false],
  ["v contains 1.0", "build 1.0", true],
  ["v contains 1.0", "1.0", true],
  ["v <= 1e-2 and v != 0", "0.010", true],
  ["v < 1", "nan", false],
])("the condition %s, on a reading of %s, is %s", (condition, printed, met) => {
  expect(meets(condition, { v: asValue(printed) })).toBe(met);
});

test("a failed trial's reading is never the best", async () => {
  const s = campaigning(await embedded());
  const readings = [{ name: "score", command: "echo $N" }];
  await s.run('[ "$N" != 9 ]', { params: { N: [2, 9, 5] }, readings, goal: "max" });
  expect(await s.ended()).toMatchObject({ best: { trial: "t3", value: 5 }, baseline: { trial: "t1", value: 2 } });
});

test("the command line shows a job's log and its failure, and finds it again", async () => {
  const s = await served();
  const cli = (...args) => rookery(["oncall", ...args], { home: s.home, cwd: s.workdir });
  const run = await cli("run", "--budget", "1m", "--", "sh", "-c", 'echo "$0"; exit 4', "two  words");
  expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining("two  words\n") });
  expect(run.stdout).toContain("failed (exit code 4)");
  const [logs, status, list, report, doctor] = await Promise.all(
    [["logs"], ["status"], ["list"], ["report"], ["machine", "doctor"]].map((args) => cli(...args)),
  );
  expect([logs.stdout, report.stdout, doctor.code]).toEqual(["two  words\n", run.stdout, 0]);
  expect(status.stdout + list.stdout).toMatch(/t1 +failed +4 .*local +failed +1\/1/s);
});
