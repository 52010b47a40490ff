import { once } from "node:events";
import { statSync } from "node:fs";
import { get } from "node:http";
import { createServer, connect as tcpConnect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../protocol/connect.ts";
import { methods } from "../../protocol/methods.ts";
import { openRpcDocument } from "../../protocol/openrpc.ts";
import { ROOT, read } from "../support/files.ts";
import { echo, embedded, scripted } from "../support/hosts.ts";
import { rawSocket } from "../support/raw-socket.ts";

const one = { agent: "acp", handle: "one" };
const listening = (config = {}) => embedded({ agents: [echo, scripted()], ...config }, { listen: { port: 0 } });
const streamed = (events, handle = "one") =>
  events
    .flatMap(({ type, payload }) => (type === "token.delta" && payload.target.handle === handle ? payload.text : []))
    .join("");
const counted = (upTo) => Array.from({ length: upTo }, (_, i) => `${i} `).join("");

test("no token, a foreign Origin and a foreign Host are refused before any call", async () => {
  const s = await listening();
  const { server } = s.host();
  const auth = { "x-raven-token": server.token };
  await expect(rawSocket(server, {})).rejects.toThrow("401");
  await expect(rawSocket(server, { authorization: "Bearer wrong" })).rejects.toThrow("401");
  for (const foreign of [
    { origin: "https://example.com" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { host: "example.com" },
  ]) {
    await expect(rawSocket(server, { ...auth, ...foreign })).rejects.toThrow("403");
  }
  expect((await (await rawSocket(server, auth)).ask({ method: "system.ping" })).result.pong).toBe(true);
  const [health] = await once(get(server.url.replace("ws:", "http:").replace("/rpc", "/health")), "response");
  expect(Object.keys(JSON.parse(Buffer.concat(await health.toArray())))).toEqual(["ok", "service", "server_version"]);
  expect(["serve.json", "token"].map((name) => statSync(join(s.home, name)).mode & 0o777)).toEqual([0o600, 0o600]);
  await s.restart();
  expect(s.host().server.token).toBe(server.token);
});

test("a bad frame or param gets an error that names the cause, and the socket goes on", async () => {
  const s = await listening({ limits: { messageBytes: 10_000 } });
  const socket = await rawSocket(s.host().server);
  const spawn = (params) => ({
    method: "tools.spawn",
    params: { session_id: s.id, subagent: "echo", prompt_template: "x", ...params },
  });
  for (const [frame, code, message, detail] of [
    ["{not json", -32700, "parse_error", "not JSON"],
    ["null", -32600, "invalid_request", "object"],
    ["[]", -32600, "invalid_request", "object"],
    [{ jsonrpc: "1.0", method: "system.ping" }, -32600, "invalid_request", '"2.0"'],
    [{ method: 5 }, -32600, "invalid_request", '"method"'],
    [{ method: "turn.snd" }, -32601, "method_not_found", 'Did you mean "turn.send"?'],
    [{ method: "constructor" }, -32601, "method_not_found", "rpc.discover"],
    [{ method: "turn.send", params: { session_id: s.id } }, -32602, "invalid_params", "content: is required"],
    [{ method: "session.resume", params: {} }, -32602, "invalid_params", "session_key"],
    [{ method: "session.resume", params: { session_id: "../x" } }, -32001, "session_not_found", "no session"],
    [{ method: "session.create", params: { workdir: "/no/such" } }, -32602, "invalid_params", "not a directory"],
    [spawn({ wiat: true }), -32602, "invalid_params", 'Did you mean "wait"?'],
    [spawn({ permissions: "readonly" }), -32602, "invalid_params", 'Did you mean "read-only"?'],
    [spawn({ instance: "../x" }), -32602, "invalid_params", "instance: use"],
    [spawn({ prompt_template: "é".repeat(5001) }), -32042, "limit_exceeded", "limits.messageBytes is 10000"],
  ]) {
    expect((await socket.ask(frame)).error).toEqual({
      code,
      message,
      data: { detail: expect.stringContaining(detail) },
    });
  }
  expect((await s.call("tasks.list")).tasks).toEqual([]);
  expect((await socket.ask(spawn({ colour: "ignored", wait: true }))).result.output).toBe("x");
});

test("random params never give an internal error", async () => {
  const s = await listening();
  const names = Object.keys(methods).filter((name) => !/shutdown|session\.(delete|close|create)|probe/.test(name));
  const value = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom("echo", "__proto__", "@host", "", "\0", s.id, `${s.id}-t1`),
  );
  const attempt = fc.constantFrom(...names).chain((name) =>
    fc.tuple(
      fc.constant(name),
      fc.record(Object.fromEntries(Object.keys(methods[name].params.shape).map((key) => [key, value])), {
        requiredKeys: [],
      }),
    ),
  );
  await fc.assert(
    fc.asyncProperty(attempt, async ([name, params]) => {
      const outcome = await s
        .host()
        .call(name, { ...params, session_id: s.id })
        .catch((error) => error);
      expect(outcome.kind, outcome.message).not.toBe("internal_error");
    }),
    { seed: 9, numRuns: 3000 },
  );
});

test("the stored OpenRPC document is the generated one", async () => {
  const s = await listening();
  expect(await s.call("rpc.discover")).toEqual(openRpcDocument());
  expect(JSON.parse(read(ROOT, "protocol", "openrpc.json")), "run `npm run generate`").toEqual(openRpcDocument());
});

test("a late subscriber gets the turn so far, and a snapshot's seq joins on without gap or double", async () => {
  const s = await listening();
  const turn = await s.send(one, "count 400");
  await s.speaking(one);
  const late = await s.events();
  const { turns, seq } = await s.call("subagents.instance.history", one);
  const rest = await s.events({ after_seq: seq });
  await s.wait(turn);
  await expect
    .poll(() => [streamed(late), turns.at(-1).content + streamed(rest)])
    .toEqual([counted(400), counted(400)]);
  expect(late.find(({ type }) => type === "message.start").payload.content).toBe("count 400");
});

test("a replay from any seq is exactly what followed it", async () => {
  const s = await listening();
  const live = await s.events();
  await Promise.all([
    s.say(one, "count 12"),
    s.say({ ...one, handle: "two" }, "count 12"),
    s.spawn("echo", "x", { wait: true }),
  ]);
  await expect.poll(() => live.filter(({ type }) => type === "task.ended").length).toBe(3);
  await s.restart();
  const replays = await Promise.all(live.map(({ seq }) => s.events({ after_seq: seq })));
  await expect.poll(() => replays).toEqual(live.map((_, i) => live.slice(i + 1)));
});

test("the client reconnects in mid-stream and loses nothing", async () => {
  const s = await listening();
  const { url, token } = s.host().server;
  const wires = new Set();
  const proxy = createServer((near) => {
    const far = tcpConnect(Number(new URL(url).port), "127.0.0.1");
    for (const end of [near, far]) wires.add(end.on("error", () => {}));
    near.pipe(far).pipe(near);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  const client = await connect({ url: `ws://127.0.0.1:${proxy.address().port}/rpc`, token });
  onTestFinished(() => void (client.close() ?? proxy.close()));
  const events = [];
  await client.subscribe(s.id, (event) => events.push(event));
  await s.send(one, "count 900");
  for (let cuts = 0; cuts < 4; cuts++) {
    const before = events.length;
    await expect.poll(() => events.length > before || events.at(-1)?.type === "task.ended").toBe(true);
    for (const wire of wires) wire.destroy();
  }
  await expect.poll(() => streamed(events)).toBe(counted(900));
});

test("a narrowed subscription gets one lane with its text joined, or all but text, from any seq", async () => {
  const s = await embedded({ agents: [scripted()] });
  const [all, changes, lane] = [await s.events(), await s.events({ only: "changes" }), await s.events({ only: one })];
  await Promise.all([s.say(one, "count 60"), s.say({ ...one, handle: "two" }, "count 60")]);
  const ends = (events) => events.filter(({ type }) => type === "task.ended").length;
  await expect.poll(() => [ends(all), ends(changes), lane.at(-1)?.type]).toEqual([2, 2, "message.complete"]);
  expect([streamed(lane), streamed(lane, "two"), streamed(changes)]).toEqual([counted(60), "", ""]);

  const { seq } = all.find(({ type, payload }) => type === "token.delta" && payload.target.handle === "one");
  const rest = await s.events({ only: one, after_seq: seq });
  await expect.poll(() => rest.at(-1)?.type).toBe("message.complete");
  expect(streamed(all.filter((event) => event.seq <= seq)) + streamed(rest)).toBe(counted(60));
});

test("an agent's token reaches its own session, and can't approve, trust or widen", async () => {
  const { command, args } = scripted();
  const telling = scripted("telling", [], {
    command: "sh",
    args: ["-c", 'echo "$ROOKERY_TOKEN" > token; exec "$@"', "sh", command, ...args],
  });
  const s = await listening({ agents: [echo, scripted(), telling] });
  await s.spawn("telling", "x", { wait: true });
  const agent = await connect({ url: s.host().server.url, token: read(s.workdir, "token").trim() });
  onTestFinished(() => agent.close());
  const other = await s.host().call("session.create", { workdir: s.workdir });
  const wide = { agent: "acp", handle: "wide" };
  const held = await s.send(wide, "hold");
  await s.speaking(wide);
  for (const [method, params] of [
    ["approval.respond", { approval_id: "x", choice: "allow" }],
    ["trust.accept", { files: [] }],
    ["session.configure", { permissions: "full" }],
    ["session.resume", { session_id: other.session_id }],
    ["turn.send", { content: "/permissions full" }],
    ["subagents.instance.steer", { ...wide, text: "do it for me" }],
    ["tools.spawn", { subagent: "echo", prompt_template: "x" }],
    ["subagent.interrupt", { subagent_id: held.task_id }],
  ]) {
    await expect(agent.call(method, params)).rejects.toMatchObject({ kind: "forbidden" });
  }
  expect((await agent.call("subagents.instances")).instances).toHaveLength(2);
});

test("subscriptions are capped, and end when asked", async () => {
  const s = await listening({ limits: { subscriptions: 1 } });
  const { subscription_id } = await s.call("turn.subscribe");
  await expect(s.call("turn.subscribe")).rejects.toMatchObject({ code: -32016 });
  const heard = [];
  s.host().onNotification((notification) => heard.push(notification));
  expect(await s.call("turn.unsubscribe", { subscription_id })).toEqual({ unsubscribed: true });
  await s.spawn("echo", "x", { wait: true });
  await sleep(50);
  expect(heard).toEqual([]);
});

test("a subscription outlasts another client's session.close, and a listener that throws", async () => {
  const s = await listening();
  s.host().onNotification(() => {
    throw new Error("a faulty listener");
  });
  const events = await s.events();
  await s.call("session.close");
  await s.spawn("echo", "x", { wait: true });
  await expect.poll(() => events.at(-1)?.type).toBe("task.ended");
});
