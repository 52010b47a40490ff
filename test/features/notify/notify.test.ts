import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { campaigning } from "../../support/campaigns.ts";
import { fakeClock } from "../../support/clock.ts";
import { lines } from "../../support/files.ts";
import { echo, embedded, fn } from "../../support/hosts.ts";

const node = { id: "a", subagent: "echo", prompt_template: "hello" };

/** Answers with these statuses in turn, and then with 200. */
async function webhook(...statuses) {
  const calls = [];
  const logins = [];
  const server = createServer(async (request, response) => {
    calls.push(await json(request));
    logins.push(request.headers.authorization);
    response.writeHead(statuses.shift() ?? 200).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { calls, logins, url: `http://127.0.0.1:${server.address().port}/hook` };
}

test("the command and the webhook hear of a question, a run's end and a campaign's, once each and as text", async () => {
  const { calls, url } = await webhook();
  const command = ["sh", "-c", 'cat >>bodies; printf "%s\\n" "$0" >>texts'];
  const env = { OPENAI_API_KEY: "sk-keep-this-quiet" };
  const s = campaigning(await embedded({ agents: [echo], notify: { command, url } }, { env }));
  const events = await s.events();
  await s.dag([node], { task_summary: "$(touch x) sk-keep-this-quiet", confirm: true, background: true });
  await expect.poll(() => calls).toHaveLength(1);
  const { questions } = await s.call("approval.pending");
  await s.call("clarify.respond", { request_id: questions[0].request_id, answer: "Run it" });
  await expect.poll(() => lines(s.workdir, "texts")).toHaveLength(2);
  // Each of the two alerts is recorded for each hook, as waiting and then as sent.
  await expect.poll(() => events.filter(({ type }) => type === "feature.updated")).toHaveLength(8);
  await s.restart();
  await s.run("true");
  await expect.poll(() => [calls.length, lines(s.workdir, "texts").length]).toEqual([3, 3]);

  expect(calls.map(({ event }) => event)).toEqual(["needs_user", "run_ended", "campaign_ended"]);
  expect(calls[1]).toMatchObject({ session_id: s.id, text: expect.stringContaining("$(touch x) [secret]") });
  expect(lines(s.workdir, "bodies").map((line) => JSON.parse(line))).toEqual(calls);
  expect(lines(s.workdir, "texts")).toEqual(calls.map(({ text }) => `Rookery: ${text}`));
});

const noticesIn = (events) => events.flatMap(({ type, payload }) => (type === "notice" ? [payload.text] : [])).sort();

test("a hook that can't work gives a notice at once, and harms no work", async () => {
  const { url, logins } = await webhook(404);
  const notify = { command: ["no-such-program"], url: url.replace("//", "//me:p%40ss@") };
  const s = await embedded({ agents: [echo], notify }, { clock: fakeClock() });
  const events = await s.events();
  expect((await s.dag([node])).status).toBe("completed");
  const causes = [/command failed.*no-such-program/, /url failed.*HTTP 404/];
  await expect.poll(() => noticesIn(events)).toEqual(causes.map((cause) => expect.stringMatching(cause)));
  expect(logins).toEqual([`Basic ${btoa("me:p@ss")}`]);
});

test("a hook that is down is tried four times, keeps its order, and does not hold up the other", async () => {
  const { calls, url } = await webhook(503, 429, 500, 502, 503);
  const clock = fakeClock();
  const s = await embedded({ agents: [echo], notify: { command: ["sh", "-c", "cat >>bodies"], url } }, { clock });
  const events = await s.events();
  const [first, second] = [(await s.dag([node])).run_id, (await s.dag([{ ...node, id: "b" }])).run_id];
  await expect.poll(() => [lines(s.workdir, "bodies").length, calls.length]).toEqual([2, 1]);
  const idsLater = () => {
    clock.pass(120);
    return calls.map(({ id }) => id);
  };
  await expect.poll(idsLater).toEqual([first, first, first, first, second, second]);
  expect([noticesIn(events), lines(s.workdir, "bodies").length]).toEqual([[expect.stringMatching(/HTTP 502/)], 2]);
});

test("of a schedule's failures in a row, the first is told", async () => {
  const { calls, url } = await webhook();
  const clock = fakeClock();
  const replies = ["", "", "fine", ""];
  const s = await embedded({ agents: [echo, fn("moody", () => replies.shift())], notify: { url } }, { clock });
  await s.call("tools.create_automation", { name: "job", every: "1m", agent: "moody", prompt: "go" });
  for (const [i, status] of ["failed", "failed", "completed", "failed"].entries()) {
    clock.pass(60);
    const last = async () => (await s.call("schedule.list")).schedules[0];
    await expect.poll(last).toMatchObject({ count: i + 1, firings: { 0: { status } } });
  }
  // Alerts go out in order, so none can come after this one.
  await s.dag([node]);
  await expect.poll(() => calls.map(({ event }) => event)).toEqual(["needs_user", "needs_user", "run_ended"]);
});
