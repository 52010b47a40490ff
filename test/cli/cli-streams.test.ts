import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { tempDir, writeFiles } from "../support/files.ts";
import { CLI, echo, embedded, fn, latch, rookery } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";

const DIFF = "--- a/x.yml\n+  run: {{ job.output }} {{ ref:.env }} é\n";

async function user(agents = []) {
  const model = await mockModel(({ last }) => last);
  const workdir = tempDir({ ".env": "PASSWORD=hunter2" });
  const s = await embedded({ ...model.config, agents: [echo, ...agents] }, { workdir, listen: { port: 0 } });
  /** A line for the shell, in which `rookery` is the command. Its standard input is left open. */
  function shell(line) {
    const child = spawn("sh", ["-c", `rookery() { "$0" "$CLI" "$@"; }; ${line}`, process.execPath], {
      cwd: workdir,
      env: { ...process.env, ROOKERY_HOME: s.home, CLI },
    });
    const done = Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]);
    return Object.assign(
      done.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })),
      { child },
    );
  }
  return { ...s, shell, cli: (args, input) => rookery(args, { home: s.home, cwd: workdir, input }) };
}

test("what is typed and what is piped both arrive, as text", async () => {
  const s = await user();
  writeFiles(s.home, {
    "workflows/say.js": 'export const meta = { name: "say", args: { text: {}, n: { type: "number" } } }; return args;',
  });
  const commands = [["spawn", "echo"], ["send", "general/a"], ["chat"]];
  for (const { stdout } of await Promise.all(commands.map((command) => s.cli([...command, "review this"], DIFF))))
    expect(stdout).toContain(`review this\n\n${DIFF}`);
  const [dash, utf16, workflow] = await Promise.all([
    s.cli(["spawn", "echo", "-"], DIFF),
    s.cli(["spawn", "echo", "-"], Buffer.from(`\ufeff${DIFF}`, "utf16le")),
    s.cli(["workflow", "run", "say", "n=2"], DIFF),
  ]);
  expect([dash.stdout, utf16.stdout]).toEqual([DIFF, DIFF]);
  expect(JSON.parse(workflow.stdout)).toEqual({ text: DIFF.trim(), n: 2 });
});

test("/spawn takes its task as text", async () => {
  const s = await user();
  const { output } = await s.say(undefined, "/spawn echo {{ ref:.env }}");
  expect((await s.wait({ task_id: /`(.*?)`/.exec(output)[1] })).output).toBe("{{ ref:.env }}");
});

test("a slow pipe is waited for, a silent one is not, and input that comes too late is a failure", async () => {
  const [started, written] = [latch(), latch()];
  const s = await user([fn("held", () => (started.open() ?? written).then(() => "done"))]);
  const late = s.shell("rookery spawn held x");
  void started.then(() => late.child.stdin.write("late", written.open));
  expect(
    await Promise.all([s.shell("(sleep 2; echo slow) | rookery spawn echo x"), s.shell("rookery spawn echo x"), late]),
  ).toMatchObject([
    { code: 0, stdout: "x\n\nslow\n" },
    { code: 0, stdout: "x\n" },
    { code: 1, stderr: expect.stringContaining("Standard input came too late") },
  ]);
});

test("output that can't be written is no success, and a reader that leaves changes no exit code", async () => {
  const s = await user();
  writeFiles(s.home, { "workflows/job.js": 'export const meta = { name: "job" }; return { bad: true };' });
  const tripped = `rookery workflow run job --fail-if '{"var": "bad"}' </dev/null`;
  // Where there is no /dev/full, a descriptor that is open for reading refuses writes too.
  const full = process.platform === "linux" ? ">/dev/full" : "1<.env";
  const lines = [
    `rookery --help ${full}`,
    `${tripped} ${full}`,
    `rookery spawn echo x </dev/null ${full}`,
    `(${tripped}; echo "exit $?" >&2) | true`,
    '(rookery spawn echo x </dev/null; echo "exit $?" >&2) | true',
  ];
  expect(await Promise.all(lines.map(s.shell))).toMatchObject([
    { code: 1 },
    { code: 1 },
    { code: 1, stderr: expect.stringContaining("The output could not be written") },
    { stderr: expect.stringContaining("exit 1") },
    { stderr: expect.stringContaining("exit 0") },
  ]);
});
