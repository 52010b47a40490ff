// Turns on a real ACP process, through a host in its own process, the socket and the command line.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { connect } from "rookery/client";
import { cleanEnv, inTempDir, median, ms, quantile, repeat, timed } from "./support.mjs";

const local = (path) => fileURLToPath(new URL(path, import.meta.url));
const STREAMS = 500;
const TOKENS = 400_000;

async function measure(home, report) {
  const node = (...args) =>
    promisify(execFile)(process.execPath, args, { cwd: home, env: { ...cleanEnv(home), ROOKERY_HOME: home } });
  const rookery = (...args) => node(local("../dist/cli.js"), ...args);
  const agent = {
    name: "acp",
    kind: "acp",
    command: process.execPath,
    args: [local("streaming-agent.mjs")],
    readOnly: true,
  };
  writeFileSync(join(home, "config.json"), JSON.stringify({ agents: [agent] }));

  const library = `import { createHost } from ${JSON.stringify(local("../dist/host.js"))};
    const host = await createHost({ home: process.argv[1], config: { agents: [{ name: "f", kind: "function", readOnly: true, run: () => "x" }] } });
    const { session_id } = await host.call("session.create");
    await host.call("tools.spawn", { session_id, subagent: "f", prompt_template: "x", wait: true });
    await host.close();`;
  report(
    "Cold start to first result: library, whole process",
    ms(median(await repeat(5, (i) => node("--input-type=module", "-e", library, join(home, `library${i}`))))),
  );
  const cold = [];
  for (let i = 0; i < 3; i++) {
    cold.push(await timed(() => rookery("spawn", "acp", "hello")));
    await rookery("stop");
  }
  report("Cold start to first result: CLI, host and ACP agent", ms(median(cold)));

  await rookery("serve", "--detach", "--port", "0");
  const client = await connect({ home });
  try {
    const { session_id } = await client.call("session.create", { workdir: home });
    const spawn = (prompt_template) =>
      client.call("tools.spawn", { session_id, subagent: "acp", prompt_template, wait: true });
    report(
      "20 tasks in a row on an ACP agent, its start included",
      ms(await timed(() => repeat(20, () => spawn("hello")))),
    );
    report(
      "CLI follow-up to a warm instance, until exit",
      ms(median(await repeat(7, () => rookery("send", "acp/warm", "hello")))),
    );

    const speaking = new Set();
    await client.subscribe(
      session_id,
      ({ type, payload }) => type === "token.delta" && speaking.add(payload.target.handle),
    );
    const burst = await timed(() => spawn(`burst ${TOKENS}`));
    report("Token deltas taken in, with a subscriber", `${Math.round(TOKENS / burst)},000 a second`);

    speaking.clear();
    const target = (i) => ({ agent: "acp", handle: `s${i % STREAMS}` });
    await repeat(STREAMS, (i) => client.call("turn.send", { session_id, target: target(i), content: "stream 100" }));
    while (speaking.size < STREAMS) await sleep(100);
    await sleep(2000);
    const steers = [];
    for (let i = 0; i < 1000; i++) {
      steers.push(
        await timed(async () => {
          const { status } = await client.call("subagents.instance.steer", { session_id, ...target(i), text: "left" });
          if (status !== "injected") throw new Error(`A steer was answered ${status}.`);
        }),
      );
      await sleep(2);
    }
    report(
      `Steer round trip, ${STREAMS} instances streaming 10 tokens a second each`,
      `median ${ms(median(steers))}, p99 ${ms(quantile(steers, 0.99))}`,
    );
  } finally {
    client.close();
    await rookery("stop");
  }
}

export default (report) => inTempDir((home) => measure(home, report));
