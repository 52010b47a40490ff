import { expect, test } from "vitest";
import { tempDir } from "../support/files.ts";
import { embedded, isAlive } from "../support/hosts.ts";
import { mockModel, never, uses } from "../support/model.ts";

const KEY = "server-key-0123456789";
const SERVER = `const server = require("http").createServer((_, response) => {
  process.stdout.write("${KEY.slice(12)} served");
  response.end("hello");
}).listen(0, "127.0.0.1", () => process.stdout.write(\`pid \${process.pid} port \${server.address().port} ${KEY.slice(0, 12)}\`));`;

/** Runs a turn whose calls a generator makes. It is sent each call's result. */
async function turnOf(steps, config = {}, agent = "general") {
  const script = steps();
  const model = await mockModel(({ last }) => script.next(last).value ?? "Done.");
  const options = {
    workdir: tempDir({ "server.cjs": SERVER }),
    session: { permissions: "full" },
    env: { MY_KEY: KEY },
  };
  const s = await embedded({ ...model.config, ...config }, options);
  return { s, task: await s.spawn(agent, "Go.") };
}

const background = (command) => uses("shell", { command, background: true });
const output = (args) => uses("use_tool", { name: "command_output", arguments: JSON.stringify(args) });

/** Starts the server, and returns all that was read until it listened. */
function* serve(read = output) {
  const first = yield background("node server.cjs");
  return first.includes("port") ? first : yield read({ id: 1, until: "port" });
}
const pidIn = (text) => /pid (\d+)/.exec(text)[1];

test("a server goes on while the agent works, its output is masked and read once, and it can be stopped", async () => {
  const seen = {};
  const { s, task } = await turnOf(function* () {
    seen.start = yield* serve();
    seen.page = yield uses("web_fetch", { url: `http://127.0.0.1:${/port (\d+)/.exec(seen.start)[1]}/` });
    seen.next = yield output({ id: 1, until: "served" });
    seen.stop = yield output({ id: 1, stop: true });
    seen.alive = isAlive(pidIn(seen.start));
    seen.failed = (yield background("echo no >&2; exit 3")) + (yield output({ id: 2, until: "never" }));
    seen.unknown = yield output({ id: 9 });
  });
  expect((await s.wait(task)).status).toBe("completed");
  expect(seen.start).not.toContain(KEY.slice(0, 12));
  expect(seen).toMatchObject({
    page: "hello",
    next: "[secret] served\n[Still running]",
    stop: "[Stopped]",
    alive: false,
  });
  expect(seen.failed).toMatch(/no\n.*\[Exit code 3\]/s);
  expect(seen.unknown).toContain("no background command 9");
});

test.each(["completed", "cancelled"])("it has ended once its task is %s", async (status) => {
  let start;
  const agents = [{ name: "runner", kind: "builtin", tools: ["shell"] }];
  const steps = function* () {
    start = yield* serve((args) => uses("command_output", args));
    if (status === "cancelled") yield never();
  };
  const { s, task } = await turnOf(steps, { agents }, "runner");
  await expect.poll(() => start).toBeDefined();
  if (status === "cancelled") await s.call("tools.cancel_agent", { session_id: task.task_id });
  expect((await s.wait(task)).status).toBe(status);
  expect(isAlive(pidIn(start))).toBe(false);
});
