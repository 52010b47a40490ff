// Turns on a real ACP process, through a host in its own process and the socket.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { connect } from "rookery/client";
import { CLI, cleanEnv, ECHO_AGENT, inTempDir, median, ms, quantile, timed } from "./support.mjs";

const STREAMS = 500;
const TOKENS = 400_000;

const spread = (times) => `median ${ms(median(times))}, p99 ${ms(quantile(times, 0.99))}`;

async function measure(home, report) {
  const rookery = (...args) =>
    promisify(execFile)(process.execPath, [CLI, ...args], {
      cwd: home,
      env: { ...cleanEnv(home), ROOKERY_HOME: home },
    });
  writeFileSync(join(home, "config.json"), JSON.stringify({ agents: [ECHO_AGENT] }));

  await rookery("serve", "--detach", "--port", "0");
  const client = await connect({ home });
  try {
    const { session_id } = await client.call("session.create", { workdir: home });
    const spawn = (prompt_template) =>
      client.call("tools.spawn", { session_id, subagent: "acp", prompt_template, wait: true });

    const speaking = new Set();
    let delays;
    await client.subscribe(session_id, ({ type, payload }) => {
      if (type !== "token.delta") return;
      speaking.add(payload.target.handle);
      // That clock is one for all processes.
      delays?.push(Number(process.hrtime.bigint() - BigInt(payload.text.split(" ")[0])) / 1e6);
    });
    const burst = await timed(() => spawn(`burst ${TOKENS}`));
    report("Token deltas taken in, with a subscriber", `${Math.round(TOKENS / burst)},000 a second`);

    speaking.clear();
    const target = (i) => ({ agent: "acp", handle: `s${i % STREAMS}` });
    for (let i = 0; i < STREAMS; i++)
      await client.call("turn.send", { session_id, target: target(i), content: "clock 100" });
    while (speaking.size < STREAMS) await sleep(100);
    await sleep(2000);
    delays = [];
    await sleep(5000);
    report(`From an agent's token to a subscriber, ${STREAMS} instances streaming`, spread(delays));
    delays = undefined;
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
    report(`Steer round trip, ${STREAMS} instances streaming 10 tokens a second each`, spread(steers));
  } finally {
    client.close();
    await rookery("stop");
  }
}

export default (report) => inTempDir((home) => measure(home, report));
