// What must not stop a host, and what is left to read when something does.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../protocol/connect.ts";
import { readServeFile } from "../../protocol/serve-file.ts";
import { ROOT, read, tempDir } from "../support/files.ts";
import { isAlive, rookery, served } from "../support/hosts.ts";
import { HOUR, scheduling } from "../support/schedules.ts";

const withDescriptors = (count) => ["sh", "-c", `ulimit -n ${count} && exec "$@"`, "sh"];
const nodeRunning = (code) => [process.execPath, "--input-type=module", "-e", code];
const source = (path) => JSON.stringify(join(ROOT, path));

async function outputWithFewDescriptors(code) {
  const [command, ...args] = [...withDescriptors(64), ...nodeRunning(code)];
  const setUp = `
    import { closeSync, openSync } from "node:fs";
    const taken = [];
    const exhaust = () => { try { for (;;) taken.push(openSync("/dev/null")); } catch {} };
    const free = () => taken.splice(0).forEach((descriptor) => closeSync(descriptor));`;
  return JSON.parse((await promisify(execFile)(command, args.with(-1, setUp + code))).stdout);
}

test("thirty commands that are ended at once need only a few descriptors, and none survives", async () => {
  const pids = await outputWithFewDescriptors(`
    import { text } from "node:stream/consumers";
    import { Processes } from ${source("src/lib/processes.ts")};
    const processes = new Processes(${JSON.stringify(tempDir())}, { warn() { throw new Error("A scan failed."); } });
    const [commands, pids] = [[], []];
    for (let i = 0; i < 30; i++) {
      const owned = processes.start("sh", ["-c", "setsid sleep 60 >&- 2>&- & echo $!"], { cwd: "/", env: process.env });
      commands.push(owned);
      pids.push(Number(await text(owned.child.stdout)));
    }
    exhaust();
    taken.splice(0, 2).forEach((descriptor) => closeSync(descriptor));
    await Promise.all(commands.map(({ end }) => end()));
    free();
    console.log(JSON.stringify(pids));`);
  expect(new Set(pids).size).toBe(30);
  expect(pids.filter(isAlive)).toEqual([]);
});

test("with no descriptor left, a command is refused, and one that is being ended is not taken for ended", async () => {
  const seen = await outputWithFewDescriptors(`
    import { once } from "node:events";
    import { Processes } from ${source("src/lib/processes.ts")};
    const failed = Promise.withResolvers();
    const processes = new Processes(${JSON.stringify(tempDir())}, { warn: failed.resolve });
    const options = { cwd: "/", env: process.env };
    const owned = processes.start("sh", ["-c", "setsid sh -c 'echo $$; exec sleep 600' & wait"], options);
    const seen = { pid: Number((await once(owned.child.stdout, "data"))[0]), ended: false };
    exhaust();
    try { processes.start("sh", [], options); } catch (error) { seen.refusal = error.message; }
    const ending = owned.end().then(() => (seen.ended = true));
    await failed.promise;
    await new Promise(setImmediate);
    seen.endedUnseen = seen.ended;
    free();
    await ending;
    console.log(JSON.stringify(seen));`);
  expect(seen).toMatchObject({ ended: true, endedUnseen: false, refusal: expect.stringContaining("too many files") });
  expect(isAlive(seen.pid)).toBe(false);
});

test("a process that can't be looked up is not taken for dead", async () => {
  const code = await outputWithFewDescriptors(`
    import { processIdentity } from ${source("records/lock.ts")};
    let answer;
    exhaust();
    try { answer = processIdentity(process.pid) ?? "dead"; } catch (error) { answer = error.code; }
    free();
    console.log(JSON.stringify(answer));`);
  expect(code).toBe("EMFILE");
});

test("the watchdog ends the groups that its killed host had, and no earlier one", async () => {
  const [former, current] = [0, 1].map(() =>
    spawn("sleep", ["600"], { detached: true, env: { PATH: process.env.PATH } }),
  );
  onTestFinished(() => [former, current].forEach((child) => void child.kill()));
  const [command, ...args] = nodeRunning(`
    import { startWatchdog } from ${source("src/lib/watchdog.ts")};
    const watch = startWatchdog(0);
    watch([${former.pid}, ${current.pid}]);
    watch([${current.pid}]);
    setImmediate(() => process.kill(process.pid, "SIGKILL"));`);
  spawn(command, args);
  expect(await once(current, "exit")).toEqual([null, "SIGTERM"]);
  expect(isAlive(former.pid)).toBe(true);
});

test("more idle sessions than descriptors lock nobody out, and each still takes work", async () => {
  const s = await served({}, { wrapper: withDescriptors(64) });
  for (let i = 0; i < 80; i++) await s.client.call("session.create", { workdir: s.workdir });
  const another = await connect({ home: s.home });
  onTestFinished(() => another.close());
  expect((await another.call("session.list")).sessions).toHaveLength(81);
  expect((await s.spawn("surveyor", "largest files", { wait: true })).status).toBe("completed");
});

test.each([
  ["an exception", "throw new Error('out of cheese')", "out of cheese"],
  ["a lack of memory", "for (const all = []; ; ) all.push(new Array(1e6).fill(0.5))", "out of memory"],
  ["a kill", "process.kill(process.pid, 'SIGKILL')", "killed from outside"],
])(
  "a background host that dies of %s leaves the cause in the log that the next command names",
  async (_, code, cause) => {
    const cwd = tempDir({ "fault.cjs": `process.on("SIGUSR2", () => { ${code} });` });
    const place = { home: tempDir(), cwd };
    onTestFinished(() => rookery(["stop"], place));
    const NODE_OPTIONS = `--max-old-space-size=100 --require ${join(cwd, "fault.cjs")}`;
    await rookery(["agents"], { ...place, env: { NODE_OPTIONS } });
    const { pid } = readServeFile(place.home);
    process.kill(pid, "SIGUSR2");
    await expect.poll(() => isAlive(pid)).toBe(false);
    const next = await rookery(["agents"], place);
    expect(next.code).toBe(0);
    expect(next.stderr).toMatch(new RegExp(`pid ${pid}\\) ended unexpectedly. See .*host.log`));
    expect(read(place.home, "host.log")).toContain(cause);
    expect((await rookery(["stop"], place)).stderr).toBe("");
  },
);

test.each([
  [{ every: "1m" }, 24 * HOUR],
  [{ every: "1m" }, HOUR],
  [{ cron: "* * * * *" }, HOUR],
])("a schedule of %o fires after the clock has gone %i s forward and back", async (trigger, jump) => {
  const s = await scheduling({ start: "2027-01-04T12:00Z" });
  await s.add(trigger);
  s.clock.pass(jump);
  await s.fired(1);
  s.clock.pass(-jump);
  s.clock.pass(10);
  s.clock.pass(60);
  await s.fired(2);
});

test("a clock that is set back a little repeats no firing", async () => {
  const s = await scheduling({ start: "2027-01-04T08:59Z" });
  await s.add({ at: "09:00", timezone: "UTC" });
  s.clock.pass(60);
  await s.fired(1);
  s.clock.pass(-HOUR);
  s.clock.pass(10);
  expect((await s.view()).next_at).toBe(Date.parse("2027-01-05T09:00Z"));
});
