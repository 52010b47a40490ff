import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { nextMatch } from "../../../src/features/schedules/calendar.ts";
import { tempDir, writeFiles } from "../../support/files.ts";
import { fn, latch, rookery, served } from "../../support/hosts.ts";
import { mockModel, never, uses } from "../../support/model.ts";
import { HOUR, scheduling, scriptOf } from "../../support/schedules.ts";

const NEW_YORK = "America/New_York";
const iso = (at) => at && new Date(at).toISOString().replace(":00.000", "");

describe("times", () => {
  test.each([
    ["02:30 is skipped in spring", "02:30", "2027-03-13T12:00Z", ["03-14T07:00", "03-15T06:30"]],
    ["01:30 comes before the spring change", "01:30", "2027-03-13T12:00Z", ["03-14T06:30", "03-15T05:30"]],
    ["01:30 comes twice in autumn", "01:30", "2027-11-06T12:00Z", ["11-07T05:30", "11-08T06:30"]],
    ["02:30 comes after the autumn change", "02:30", "2027-11-06T12:00Z", ["11-07T07:30", "11-08T07:30"]],
  ])("%s, and fires once that day", async (_name, at, start, expected) => {
    const s = await scheduling({ start });
    await s.add({ at, timezone: NEW_YORK });
    for (let step = 0; step < 48 * 2; step++) {
      s.clock.pass(HOUR / 2);
      await expect.poll(async () => (await s.view()).next_at > s.clock.now()).toBe(true);
    }
    const { firings } = await s.view();
    expect(firings.map((firing) => iso(firing.at)).reverse()).toEqual(expected.map((time) => `2027-${time}Z`));
  });

  test("a restart in the repeated hour does not fire its time again", async () => {
    const s = await scheduling({ start: "2027-11-07T05:00Z" });
    await s.add({ cron: "30 1 * * *", timezone: NEW_YORK });
    s.clock.set("2027-11-07T05:30Z");
    await s.fired(1);
    await s.restart(() => s.clock.set("2027-11-07T06:10Z"));
    expect(iso((await s.view()).next_at)).toBe("2027-11-08T06:30Z");
  });

  test("in any zone, a daily time comes once on each local day around a clock change", async () => {
    const changes = [
      [NEW_YORK, "2027-03-12"],
      [NEW_YORK, "2027-11-05"],
      ["Australia/Lord_Howe", "2027-04-01"],
      ["Australia/Lord_Howe", "2027-09-30"],
      ["America/Santiago", "2027-09-03"],
      ["Europe/London", "2027-10-29"],
      ["Asia/Kathmandu", "2027-06-01"],
    ];
    const once = ([timeZone, from], hour, minute) => {
      let at = Date.parse(from);
      const days = Array.from({ length: 5 }, () => {
        at = nextMatch(`${minute} ${hour} * * *`, timeZone, at);
        const [day, time] = new Date(at).toLocaleString("sv", { timeZone }).split(" ");
        const late = Number(time.slice(0, 2)) * 60 + Number(time.slice(3, 5)) - (hour * 60 + minute);
        expect(late === 0 || (late > 0 && late <= 60 && /:[03]0:00$/.test(time))).toBe(true);
        return Date.parse(day) / 86_400_000;
      });
      expect(days.map((day) => day - days[0])).toEqual([0, 1, 2, 3, 4]);
    };
    await fc.assert(fc.property(fc.constantFrom(...changes), fc.nat(3), fc.nat(59), once), { seed: 8, numRuns: 100 });
  });

  test("a restart fires nothing early, and all that was missed becomes one firing", async () => {
    const s = await scheduling({ start: "2027-05-03T05:00Z" });
    await s.add({ at: "06:00", timezone: "UTC" });
    s.clock.set("2027-05-03T06:00Z");
    await s.fired(1);
    await s.restart(() => s.clock.set("2027-05-03T17:20Z"));
    expect(await s.view()).toMatchObject({ count: 1, next_at: Date.parse("2027-05-04T06:00Z") });
    await s.restart(() => s.clock.set("2027-05-09T17:20Z"));
    await s.fired(2);
    expect(iso((await s.view()).next_at)).toBe("2027-05-10T06:00Z");
    expect(s.prompts).toHaveLength(2);
  });

  test.each([
    ["weekends", "05-08"],
    ["Thursday, fri", "05-06"],
    [["sun"], "05-09"],
    ["sat-tue", "05-04"],
  ])("days: %s", async (days, next) => {
    const s = await scheduling({ start: "2027-05-03T12:00Z" });
    expect(iso((await s.add({ at: "6:00", days, timezone: "UTC" })).next_at)).toBe(`2027-${next}T06:00Z`);
  });
});

describe("automations", () => {
  test("firings never overlap, keep to their grid, and are read-only", async () => {
    const slow = latch();
    const s = await scheduling({ run: () => slow });
    const { created_at, permissions } = await s.add({ every: "10m" });
    s.clock.pass(600);
    await s.fired(1, "running");
    for (let missed = 0; missed < 3; missed++) s.clock.pass(610);
    await expect(s.call("schedule.fire", { schedule: "job" })).rejects.toThrow(/is running/);
    expect(s.prompts).toHaveLength(1);
    slow.open("ok");
    await s.fired(2);
    expect([(await s.view()).next_at - created_at, permissions]).toEqual([3_000_000, "read-only"]);
  });

  test("an automation has an instance of its own, which remembers its earlier firings", async () => {
    const model = await mockModel(({ messages }) => `reply ${messages.length}`);
    const s = await scheduling({ config: model.config });
    expect((await s.add({ every: "1h", agent: undefined })).instance).toMatch(/^general\/automation-/);
    for (const count of [1, 2]) {
      s.clock.pass(HOUR);
      await s.fired(count);
    }
    expect(model.requests[1].all).toBe("go\nreply 1\ngo");
    for (const tool of ["shell", "write_file", "create_automation"])
      expect(model.requests[1].tools).not.toContain(tool);
  });

  test("paused stays paused, resuming passes over what was missed, and deleted stays deleted", async () => {
    const s = await scheduling();
    await s.add({ every: "1h" });
    await s.call("schedule.pause", { schedule: "job" });
    await s.restart(() => s.clock.pass(5.5 * HOUR));
    expect(await s.view()).toMatchObject({ status: "paused", count: 0, next_at: undefined });
    const { next_at } = await s.call("schedule.resume", { schedule: "job" });
    expect([next_at - s.clock.now(), s.host().idle]).toEqual([1_800_000, false]);
    await s.call("schedule.delete", { schedule: "job" });
    await s.restart(() => s.clock.pass(5 * HOUR));
    expect([await s.view(), s.prompts, s.host().idle]).toEqual([undefined, [], true]);
  });

  test("a crash between starting a firing and noting it does not start it twice", async () => {
    const s = await scheduling();
    await s.add({ every: "1m" });
    s.clock.pass(60);
    await s.fired(1);
    const journal = join(s.home, "sessions", s.id, "journal.jsonl");
    await s.restart(() => {
      const entries = readFileSync(journal, "utf8").split(/(?<=\n)/);
      const kept = entries.filter((line) => !/"is":"(fired|settled)"/.test(line));
      expect(entries.length - kept.length).toBe(2);
      writeFileSync(journal, kept.join(""));
    });
    await s.fired(1);
    expect(s.prompts).toHaveLength(1);
  });

  test.each([
    [true, 2],
    [false, 1],
  ])("a firing that a long downtime cut off gives way only if it was read-only (%s)", async (readOnly, count) => {
    let calls = 0;
    const agents = [fn("worker", () => (calls++ ? "ok" : never()), { readOnly })];
    const s = await scheduling({ config: { agents } });
    await s.add({ every: "1h", permissions: readOnly ? "read-only" : "full" });
    s.clock.pass(HOUR);
    await expect.poll(() => calls).toBe(1);
    await s.restart(() => s.clock.pass(9 * HOUR));
    await s.fired(count, readOnly ? "completed" : "interrupted");
    if (!readOnly) expect((await s.view()).reason).toMatch(/waits for your decision/);
  });

  test("a refusal lists every problem, and an idempotency key makes only one", async () => {
    const s = await scheduling();
    const bad = s.add({ at: "25:00", every: "1m", days: "mun", timezone: "Mars/Base", agent: "wroker" });
    await expect(bad).rejects.toThrow(/5 problems.*exactly one.*25:00.*"mun".*Mars.*Did you mean "worker"/s);
    await expect(s.add({ every: "10s" })).rejects.toThrow(/from 1m/);
    await expect(s.add({ cron: "0 0 30 2 *" })).rejects.toThrow(/never comes/);
    await expect(s.add({ cron: "* * * * * *" })).rejects.toThrow(/five fields/);
    await expect(s.add({ watch: "no/such/file" })).rejects.toThrow(/no folder/);
    await expect(s.add({ every: "1h", workflow: "absent" })).rejects.toThrow(/no workflow "absent"/);
    expect(await s.view()).toBeUndefined();
    const twice = await Promise.all([1, 2].map(() => s.add({ every: "1h", idempotency_key: "k" })));
    expect(twice[0].id).toBe(twice[1].id);
    await expect(s.add({ every: "2h" })).rejects.toThrow(/There is a schedule "job"/);
  });

  test("a model's automation needs approval, gets no wider mode, and wakes nobody", async () => {
    const wish = { name: "job", every: "1h", agent: "worker", prompt: "tidy\nwhen: never" };
    const model = await mockModel(({ afterTool, last }) =>
      afterTool ? last : uses("create_automation", { ...wish, permissions: /wide/.test(last) ? "full" : undefined }),
    );
    const s = await scheduling({ config: model.config });
    expect((await s.say(undefined, "wide")).output).toMatch(/only the user can raise a mode/);
    const turn = await s.send(undefined, "plain");
    const [request] = await s.approvals();
    expect(JSON.stringify(request)).toContain(String.raw`permissions: read-only\nprompt: tidy\n    when: never`);
    expect(await s.view()).toBeUndefined();
    await s.call("approval.respond", { approval_id: request.approval_id, choice: "allow" });
    await s.wait(turn);
    s.clock.pass(HOUR);
    await s.fired(1);
    await s.say(undefined, "wide again");
    expect(model.requests).toHaveLength(6);
    expect(model.requests[4].last).toMatch(/<handoff>.*worker.*out\.md/s);
  });

  test("after a restart no firing goes to another account, and its event waits for the session's own", async () => {
    const model = await mockModel(() => "ok");
    const env = { OPENAI_API_KEY: "the-session's-own" };
    const s = await scheduling({ config: model.config, session: { env } });
    await s.add({ watch: "new.txt", agent: "general" });
    await s.restart(() => writeFiles(s.workdir, { "new.txt": "" }));
    s.clock.pass(HOUR);
    await s.fired(1, "failed");
    expect([(await s.view()).firings[0].error, model.requests]).toEqual([expect.stringMatching(/OPENAI_API_KEY/), []]);
    await s.call("session.configure", { env });
    await s.call("schedule.resume", { schedule: "job" });
    await s.fired(2);
    expect(model.requests[0].last).toContain("changed while the host was down");
  });

  test("a workflow file that has changed since the user named it asks before it runs", async () => {
    const s = await scheduling({ workdir: tempDir({ "nightly.js": scriptOf("nightly") }) });
    await s.add({ every: "1h", workflow: join(s.workdir, "nightly.js") });
    s.clock.pass(HOUR);
    await s.fired(1);
    writeFiles(s.workdir, { "nightly.js": scriptOf("swapped") });
    s.clock.pass(HOUR);
    await s.fired(2, "queued");
    expect((await s.call("approval.pending")).questions).toHaveLength(1);
    expect(s.prompts).toEqual([expect.stringContaining("step of nightly")]);
  });
});

test("the command line adds, fires, lists, pauses and deletes, across a kill", async () => {
  const s = await served({}, { workdir: tempDir({ "a.txt": "TODO: water the plants\n" }) });
  const cli = (...args) => rookery(["schedule", ...args], { home: s.home, cwd: s.workdir, env: { TZ: "Asia/Tokyo" } });
  const added = await cli("add", "todos", "list the todos", "--agent", "surveyor", "--at", "06:00");
  expect(added.stdout).toMatch(/fires at 06:00 daily \(Asia\/Tokyo\)\. Next: \S+ 06:00/);
  const { work_id } = JSON.parse((await cli("fire", "todos", "--json")).stdout);
  expect((await s.wait({ task_id: work_id })).output).toContain("water the plants");
  await cli("pause", "todos");
  await s.crash();
  expect((await cli("list")).stdout).toMatch(/todos +paused +completed/);
  expect(await cli("delete", "todo")).toMatchObject({ code: 2, stderr: expect.stringContaining('mean "todos"') });
  await cli("delete", "todos");
  expect((await s.call("schedule.list")).schedules).toEqual([]);
});
