import { once } from "node:events";
import { createConnection, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { rootCertificates } from "node:tls";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { expect, onTestFinished, test } from "vitest";
import { Link } from "../../../src/features/cluster/transport/link.ts";
import { lines, tempDir } from "../../support/files.ts";
import { embedded, latch, rookery, scripted, served } from "../../support/hosts.ts";
import { mockModel } from "../../support/model.ts";
import { hostConfig, journalOf, modelWorker, startNats, startWorker, workerNamed } from "./support.ts";

const target = { agent: "agent", handle: "one" };

test("a lost worker's reader runs again, its writer waits for the user, and its instance has no context", async () => {
  const nats = await startNats();
  const agents = [scripted("agent"), scripted("changer", [], { readOnly: false })];
  const doomed = await startWorker(nats, { agents }, { name: "doomed" });
  const s = await embedded(hostConfig(nats), { session: { permissions: "edit" } });
  await s.say(target, "the word is plum");
  const reader = await s.spawn("agent", "hold", { instance: "reader" });
  const writer = await s.spawn("changer", "hold", { instance: "changer", pool: "lab" });
  await s.speaking({ agent: "agent", handle: "reader" });
  await s.speaking({ agent: "changer", handle: "changer" });
  await startWorker(nats, { agents }, { name: "heir" });

  doomed.signal("SIGKILL");
  expect((await s.wait(writer)).status).toBe("interrupted");
  await expect.poll(() => workerNamed(s, "doomed")).toBeUndefined();
  await expect.poll(async () => (await workerNamed(s, "heir")).running).toBe(1);
  await s.speaking({ agent: "agent", handle: "reader" });
  await s.steer({ agent: "agent", handle: "reader" }, "go on");
  expect(await s.wait(reader)).toMatchObject({ status: "completed", output: expect.stringContaining("go on") });
  expect((await s.wait(writer)).error).toMatch(/The worker doomed was lost.*may have changed something/);

  expect(await s.say(target, "recall")).toMatchObject({
    status: "failed",
    error: expect.stringContaining("context is gone with its worker, doomed"),
  });
  expect((await s.say(target, "recall")).output).toBe("recall");
});

test("a thawed worker's late result is fenced off", async () => {
  const nats = await startNats();
  const [late, timely] = [latch(), latch()];
  const first = await modelWorker(nats, () => late.then(() => "late"), { name: "first" });
  const s = await embedded(hostConfig(nats));
  const task = await s.spawn("agent", "go");
  await expect.poll(() => first.requests.length).toBe(1);
  first.signal("SIGSTOP");
  late.open();
  const second = await modelWorker(nats, () => timely.then(() => "timely"), { name: "second" });
  await expect.poll(() => second.requests.length).toBe(1);

  // A worker that has drained has handed NATS all that it had to say.
  first.signal("SIGCONT");
  first.signal("SIGTERM");
  await first.exited;
  timely.open();
  expect(await s.wait(task)).toMatchObject({ status: "completed", output: "timely" });
  expect(JSON.stringify([journalOf(s, "text"), journalOf(s, "turn.ended")])).not.toContain("late");
});

test("a result that ends while the host is down is there when it returns, with the worker gone too", async () => {
  const nats = await startNats();
  const reply = latch();
  const worker = await modelWorker(nats, () => reply);
  const s = await served(hostConfig(nats));
  const task = await s.spawn("agent", "go");
  await expect.poll(() => worker.requests.length).toBe(1);
  await s.crash(async () => {
    reply.open("kept for you");
    worker.signal("SIGTERM");
    expect(await worker.exited).toBe(0);
    await nats.crash();
  });
  expect(await s.wait(task)).toMatchObject({ status: "completed", output: "kept for you" });
  expect(journalOf(s, "turn")).toHaveLength(1);
});

test("a turn outlives restarts of the host and of an emptied NATS, and can still be steered", async () => {
  const nats = await startNats();
  const log = `${tempDir()}/prompts`;
  await startWorker(nats, { agents: [scripted("agent", [`--log=${log}`])] });
  const s = await served(hostConfig(nats));
  const turn = await s.send(target, "hold");
  // Its start, that it can be steered, and its first word: what only NATS has would go with NATS's disk.
  await expect.poll(() => journalOf(s, "turn.placed").at(-1)?.placed.seen).toBe(3);
  await s.crash();
  await expect.poll(async () => (await s.call("cluster.status")).workers).toHaveLength(1);
  await nats.crash(undefined, tempDir());
  expect((await s.steer(target, "turn left")).status).toBe("injected");
  const { output, error } = await s.wait(turn);
  expect(output ?? error).toMatch(/^holding\s+\[steered: turn left\]$/);
  expect(lines(log)).toEqual(["hold"]);
});

test("no turn runs again when NATS restarts with a stream that its owner has changed", async () => {
  const nats = await startNats();
  const log = `${tempDir()}/prompts`;
  await startWorker(nats, { agents: [scripted("agent", [`--log=${log}`])] });
  const s = await embedded(hostConfig(nats));
  await s.say(target, "one");
  await s.say(target, "two");
  // NATS 2.9 then dates the stream from the restart before the change, so it looks like a new one.
  await nats.crash();
  const owner = await connect({ servers: nats.url });
  await (await jetstreamManager(owner)).streams.update("ROOKERY_1_MAIL", { max_bytes: 2 ** 28 });
  await owner.close();
  await nats.crash();
  expect((await s.say(target, "three")).output).toBe("three");
  expect(lines(log)).toEqual(["one", "two", "three"]);
});

test("a worker drains on SIGTERM, and a second signal hands its turns on", async () => {
  const nats = await startNats();
  const reply = latch();
  const respond = ({ last }) => (last === "short" ? reply : new Promise(() => {}));
  const leaving = await modelWorker(nats, respond, { name: "leaving" });
  const s = await embedded(hostConfig(nats));
  const [short, long] = [await s.spawn("agent", "short"), await s.spawn("agent", "long")];
  await expect.poll(() => leaving.requests.length).toBe(2);
  leaving.signal("SIGTERM");
  await expect.poll(async () => (await workerNamed(s, "leaving")).status).toBe("draining");
  const later = await s.spawn("agent", "later");
  reply.open("finished");
  expect((await s.wait(short)).output).toBe("finished");

  leaving.signal("SIGTERM");
  expect(await leaving.exited).toBe(0);
  await expect.poll(() => workerNamed(s, "leaving")).toBeUndefined();
  await modelWorker(nats, ({ last }) => `heir: ${last}`);
  expect([(await s.wait(long)).output, (await s.wait(later)).output]).toEqual(["heir: long", "heir: later"]);
  expect(leaving.requests).toHaveLength(2);
});

test("a pool without workers waits and says so, as does a host without NATS", async () => {
  const nats = await startNats();
  const s = await embedded(hostConfig(nats));
  const events = await s.events();
  const notices = () => events.flatMap(({ type, payload }) => (type === "notice" ? payload.text : []));
  const task = await s.spawn("agent", "hello");
  const fix = `The pool "lab" has no workers. Start one: rookery worker --nats ${nats.url} --pool lab`;
  await expect.poll(notices).toEqual([`Waiting. ${fix}`]);
  expect((await s.call("cluster.status")).pools).toMatchObject([{ name: "lab", waiting: 1, problem: fix }]);
  await nats.crash(async () => {
    await s.restart();
    expect((await s.call("cluster.status")).problem).toContain(`Can't use NATS at ${nats.url}`);
  });
  await startWorker(nats);
  expect((await s.wait(task)).output).toBe("hello");
});

function watchForCrashes() {
  const crashes = [];
  const crashed = (error) => crashes.push(error);
  process.on("uncaughtExceptionMonitor", crashed);
  onTestFinished(() => process.off("uncaughtExceptionMonitor", crashed));
  return crashes;
}

test("closing just as NATS hangs up, with something left to say, crashes nothing", async () => {
  const nats = await startNats();
  const crashes = watchForCrashes();
  const accepted = [];
  const relay = createServer((socket) => {
    accepted.push(socket);
    pipeline(socket, createConnection(nats.port, "127.0.0.1"), socket, () => {});
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => relay.close());
  const { port } = relay.address();
  const link = await Link.open({ nats: `nats://127.0.0.1:${port}` }, {}, "test", { warn() {} });
  // It is hung up on right after the link, so both learn of it in one turn of the event loop.
  const witness = createConnection(port, "127.0.0.1");
  await once(witness, "data");
  await link.roundTrip();
  await setImmediate();
  for (const socket of accepted) socket.destroy();
  await once(witness, "end");
  link.announce("anything", {});
  await link.close();
  await setImmediate();
  expect(crashes).toEqual([]);
});

test("a connection that is reset between NATS's greeting and TLS crashes nothing", async () => {
  const crashes = watchForCrashes();
  const server = createServer(async (socket) => {
    socket.on("error", () => {});
    await sleep(20);
    socket.write('INFO {"proto":1,"tls_required":true}\r\n');
    // The client reads the greeting in between.
    await setImmediate();
    await setImmediate();
    socket.resetAndDestroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const tls = { ca: join(tempDir({ "ca.pem": rootCertificates[0] }), "ca.pem") };
  const opening = Link.open({ nats: `tls://127.0.0.1:${server.address().port}`, tls }, {}, "test", { warn() {} });
  await expect(opening).rejects.toThrow("Can't use NATS");
  expect(crashes).toEqual([]);
});

test("a worker whose output nobody reads any more outlives a restart of NATS, and drains", async () => {
  const nats = await startNats();
  const reply = latch();
  const { config, requests } = await mockModel(() => reply);
  const home = tempDir({ "config.json": { ...config, agents: [{ name: "agent", kind: "builtin" }] } });
  const worker = rookery(["worker", "--nats", nats.url, "--pool", "lab"], { home, cwd: tempDir() });
  onTestFinished(() => worker.child.kill("SIGKILL"));
  const s = await embedded(hostConfig(nats));
  const task = await s.spawn("agent", "go");
  await expect.poll(() => requests.length).toBe(1);
  worker.child.stderr.destroy();
  await nats.crash();
  worker.child.kill("SIGHUP");
  reply.open("finished");
  expect((await worker).code).toBe(0);
  expect((await s.wait(task)).output).toBe("finished");
});
