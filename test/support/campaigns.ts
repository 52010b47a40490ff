// What every kind of machine must do for a campaign, and ways to test campaigns.
import { execFile, execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { fakeClock } from "./clock.ts";
import { lines, ROOT, read, tempDir } from "./files.ts";
import { CLI, embedded, isAlive, served } from "./hosts.ts";

/** A job that notes its start, and runs until `release`, or until the test's directory is gone. */
export const HELD = 'echo "$TRIAL_ID" >>starts; while [ -e hold ]; do sleep 0.1; done';

/** Campaign calls on a session from `embedded` or `served`, for jobs in its workdir. */
export function campaigning(s, machine = "local") {
  const hold = join(s.workdir, "hold");
  writeFileSync(hold, "");
  const status = () => s.call("oncall.status", { campaign: "job" });
  const trials = async () => (await status()).trials.map((trial) => trial.status);
  return {
    ...s,
    status,
    run: (command, more = {}) =>
      s.call("oncall.run", { name: "job", machine, dir: s.workdir, command, budget_seconds: 3600, ...more }),
    release: () => rmSync(hold),
    starts: () => lines(s.workdir, "starts"),
    trialsAre: (...expected) => expect.poll(trials).toEqual(expected),
    async ended() {
      await expect.poll(async () => (await status()).ended_at, { timeout: 40_000 }).toBeDefined();
      return status();
    },
    /** The reports that were put in an inbox. */
    reports: () =>
      lines(s.home, "sessions", s.id, "journal.jsonl")
        .map((line) => JSON.parse(line).message)
        .filter((message) => message?.text.startsWith("# Campaign")),
  };
}

/** Waits for the machine's own record of a trial's end, which needs no host. */
export const exitOnDisk = ({ log }, dueInSeconds = 0) =>
  expect.poll(() => existsSync(join(log, "..", "exit")), { timeout: (dueInSeconds + 15) * 1000 }).toBe(true);

/** `register` makes the machine known to a session's host, with room for two jobs, and gives its id. */
export function machineContract(register) {
  const on = async (host) => {
    const s = await host;
    return campaigning(s, await register(s));
  };

  test("the example sweep reports the best trial against the baseline, with its logs", async () => {
    const s = await served();
    const machine = await register(s);
    const file = join(ROOT, "package-lock.json");
    const bin = tempDir();
    writeFileSync(join(bin, "rookery"), `#!/bin/sh\nexec node "${CLI}" "$@"\n`, { mode: 0o755 });
    const env = { ...process.env, PATH: `${bin}:${process.env.PATH}`, ROOKERY_HOME: s.home };
    const args = [file, "--machine", machine, "--dir", s.workdir];
    const { stdout } = await promisify(execFile)(join(ROOT, "examples", "gzip-sweep.sh"), args, {
      cwd: s.workdir,
      env,
    });

    const sizeAt = (level) => execFileSync("gzip", [`-${level}`], { input: readFileSync(file) }).length;
    expect(stdout).toContain(`Baseline: ${sizeAt(6)} (t3 LEVEL=6)`);
    expect(stdout).toMatch(new RegExp(`Best: ${sizeAt(9)} \\(t4 LEVEL=9\\), [\\d.]+% better than the baseline`));
    const logs = stdout.match(/^ {2}\/.*\/t\d\/log$/gm);
    expect(logs.map((path) => read(path.trim()))).toEqual(Array(4).fill(expect.stringContaining("%")));
  });

  test("with the host killed in mid-job: the right exit status, one submission, one report", async () => {
    const s = await on(served());
    await s.run(`${HELD}; echo "last words of $N"; exit $N`, { params: { N: [7, 0, 3] } });
    await s.trialsAre("running", "running", "pending");
    await s.crash();
    await s.trialsAre("running", "running", "pending");
    const { trials } = await s.status();
    await s.crash(async () => {
      s.release();
      // The third starts, and ends, with no host at all.
      for (const trial of trials) await exitOnDisk(trial);
    });
    const ended = await s.ended();
    expect([ended.status, ...ended.trials.map((trial) => trial.exit_code)]).toEqual(["failed", 7, 0, 3]);
    await s.crash();
    expect((await s.call("oncall.logs", { campaign: "job", trial: "t1" })).text).toBe("last words of 7\n");
    expect([s.starts().sort(), s.reports().length]).toEqual([["t1", "t2", "t3"], 1]);
  });

  test("an overrun of either time budget is killed with its children while the host is down", async () => {
    // On a clock that stands still, no host has a part in it.
    const s = await on(embedded({}, { clock: fakeClock() }));
    const child = `sh -c 'echo $$ >>pids; ${HELD}'`;
    const command = `(setsid ${child} &); ${child} & echo $$ >>pids; wait`;
    const overrun = { status: "failed", reason: "The budget ran out.", trials: [{ status: "killed" }] };
    let pids = [];
    // On a busy machine a short budget is spent before the children are there, and then a longer one is tried.
    for (let budget_seconds = 1; pids.length < 6; budget_seconds *= 3) {
      writeFileSync(join(s.workdir, "pids"), "");
      const started = await Promise.all(
        ["wall-clock", "compute"].map((name) => s.run(command, { name, budget_seconds, budget_meter: name })),
      );
      await s.restart(async () => {
        for (const { trials } of started) await exitOnDisk(trials[0], budget_seconds);
        pids = lines(s.workdir, "pids");
        expect(pids.filter(isAlive)).toEqual([]);
      });
      for (const { id } of started)
        await expect.poll(() => s.call("oncall.status", { campaign: id })).toMatchObject(overrun);
    }
  });

  test("params full of shell characters arrive as text", async () => {
    const s = await on(embedded());
    const texts = [
      "$(touch pwned) `touch pwned` $HOME; a|b & *",
      "'; touch pwned; '\"\\",
      "-n\n@ end\n}\nnaïve 🐦 ",
      "",
    ];
    await s.run('printf %s "$TEXT" >"$TRIAL_DIR/got"', { params: { TEXT: texts } });
    const { status, trials } = await s.ended();
    expect([status, ...trials.map((trial) => read(trial.output_dir, "got"))]).toEqual(["done", ...texts]);
    expect(existsSync(join(s.workdir, "pwned"))).toBe(false);
  });

  test("stopping kills what runs, starts nothing that waited, and says which", async () => {
    const s = await on(embedded());
    // They are slow to end, so the host asks more than once.
    await s.run(`trap 'sleep 1; exit' TERM; echo $$ >>pids; ${HELD}`, { params: { N: [1, 2, 3] } });
    await expect.poll(s.starts).toHaveLength(2);
    const stop = await s.call("oncall.stop", { campaign: "job" });
    expect(stop).toMatchObject({ status: "stopped", stopped: ["t1", "t2", "t3"], unconfirmed: [] });
    expect(lines(s.workdir, "pids").map(isAlive)).toEqual([false, false]);
  });

  test("a directory that does not exist is refused, and nothing starts", async () => {
    const s = await on(embedded());
    await expect(s.run("true", { dir: join(s.workdir, "absent") })).rejects.toThrow(/no directory .*absent/);
    expect((await s.call("oncall.list")).campaigns).toEqual([]);
  });
}
