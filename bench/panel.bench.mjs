// The panel in the Chromium on PATH: its first load, then typing and memory in a large, busy session.
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { chromium } from "playwright-core";
import { findChromium } from "../test/e2e/browser/find-browser.mjs";
import { cleanEnv, median, ms, quantile, timed, withHost } from "./support.mjs";

const NODES = 1000;
/** Any wider, and each layer of the graph would fold into one box. */
const WIDTH = 8;
const MESSAGES = 10_000;
const STREAMS = 16;
const KEYS = "The quick brown fox jumps over the lazy dog. ".repeat(3);
const MEMORY_SAMPLES = 4;
const SAMPLE_GAP_MS = 15_000;
const MESSAGE = "A message with **bold text**, `code` and a list:\n\n- one\n- two";

const config = {
  defaultAgent: "acp",
  agents: [
    {
      name: "acp",
      kind: "acp",
      command: process.execPath,
      args: [fileURLToPath(new URL("streaming-agent.mjs", import.meta.url))],
      readOnly: true,
    },
    { name: "slow", kind: "function", readOnly: true, run: () => sleep(1000 + 1000 * Math.random(), "done") },
  ],
};

/** Each node comes after two of the layer before. */
function layers(subagent) {
  const id = (i) => `${subagent}-${i}`;
  return Array.from({ length: NODES }, (_, i) => ({
    id: id(i),
    subagent,
    prompt_template: "hello",
    depends_on: i < WIDTH ? [] : [id(i - WIDTH), id(i - WIDTH - (i % WIDTH) + ((i + 1) % WIDTH))],
  }));
}

/** A long conversation, an instance for each node of a finished run, a second run under way, and the streams. */
async function fill({ call }, session_id) {
  for (let sent = 0; sent < MESSAGES / 2; sent += 50) {
    const send = () => call("turn.send", { session_id, content: MESSAGE, busy: "queue" });
    const turns = await Promise.all(Array.from({ length: 50 }, send));
    await Promise.all(turns.map(({ task_id }) => call("task.wait", { task_id })));
  }
  const run = (agent, background) =>
    call("tools.run_subagent_dag", { session_id, task_summary: agent, nodes: layers(agent), background });
  await run("acp", false);
  for (let i = 0; i < STREAMS; i++)
    await call("turn.send", { session_id, target: { agent: "acp", handle: `s${i}` }, content: "stream 20" });
  return (await run("slow", true)).run_id;
}

/** For each key, the time from the browser's receiving it until the frame that shows it has been drawn. */
async function type(page, label) {
  const box = page.getByLabel(label);
  await box.evaluate((element) => {
    window.delays = [];
    element.addEventListener("keydown", ({ timeStamp }) =>
      requestAnimationFrame(() =>
        scheduler.postTask(() => window.delays.push(performance.now() - timeStamp), { priority: "user-blocking" }),
      ),
    );
  });
  await box.pressSequentially(KEYS, { delay: 60, timeout: 0 });
  if ((await box.inputValue()) !== KEYS) throw new Error("Some keys were lost.");
  const delays = await page.evaluate(() => window.delays);
  return `median ${ms(median(delays))}, p95 ${ms(quantile(delays, 0.95))}, worst ${ms(Math.max(...delays))}`;
}

async function measure(page, host, home, report) {
  page.setDefaultTimeout(120_000);
  const { session_id } = await host.call("session.create", { workdir: home });
  const runId = await fill(host, session_id);
  const { nonce } = await host.call("panel.nonce");
  const address = `http://${new URL(host.server.url).host}/#/s/${session_id}`;

  const sizes = [];
  page.on("response", (response) => {
    if (response.request().method() === "GET") sizes.push(response.body().then((body) => gzipSync(body).length));
  });
  const fetched = async () =>
    `${Math.round((await Promise.all(sizes.splice(0))).reduce((a, b) => a + b, 0) / 1000)} kB`;
  await page.goto(`${address}?instance=acp/s0&nonce=${nonce}`);
  await page.getByRole("complementary").getByText("token token").waitFor();
  await page.getByRole("main").getByText("bold text").last().waitFor();
  report("Panel: first load, gzipped", await fetched());
  report("Panel: a key, in the conversation", await type(page, "Message the host"));

  await page.goto(`${address}/runs/${runId}?instance=acp/s0`);
  await page.locator(".box").first().waitFor();
  report("Panel: the graph, on demand, gzipped", await fetched());
  report("Panel: a key, beside the live graph", await type(page, "Message acp/s0"));

  // A page that has fallen behind the host has less to draw, and would type quickly for that reason alone.
  await host.call("session.configure", { session_id, title: "Caught up" });
  report(
    "Panel: until a change shows",
    ms(await timed(() => page.getByRole("heading", { name: "Caught up" }).waitFor())),
  );

  const devtools = await page.context().newCDPSession(page);
  const heaps = [];
  for (let i = 0; i < MEMORY_SAMPLES; i++) {
    if (i) await sleep(SAMPLE_GAP_MS);
    await devtools.send("HeapProfiler.collectGarbage");
    heaps.push(((await devtools.send("Runtime.getHeapUsage")).usedSize / 1e6).toFixed(1));
  }
  report(`Panel: heap every ${SAMPLE_GAP_MS / 1000} s`, `${heaps.join(", ")} MB`);
  const { instances } = await host.call("subagents.instances", { session_id });
  const { run } = await host.call("workflow.detail", { run_id: runId });
  if (run.status !== "running") throw new Error("The run ended before the measurement did.");
  if (instances.filter(({ status }) => status === "running").length !== STREAMS) throw new Error("A stream ended.");
}

export default (report) =>
  withHost(
    config,
    async (host, home) => {
      const browser = await chromium.launch({
        executablePath: findChromium(),
        env: cleanEnv(home),
        args: ["--disable-gpu"],
      });
      try {
        await measure(await browser.newPage({ viewport: { width: 1440, height: 900 } }), host, home, report);
      } finally {
        await browser.close();
      }
    },
    { listen: { port: 0 } },
  );
