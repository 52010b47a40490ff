import { existsSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { tempDir } from "../../support/files.ts";
import { rookery, served } from "../../support/hosts.ts";
import { png } from "../../support/images.ts";
import { listen } from "../../support/model.ts";
import { statefulServer } from "../../support/stateful-server.mjs";
import { toolUser } from "../../support/tool-user.ts";

const script = join(import.meta.dirname, "../../support/stateful-server.mjs");
const stateful = { command: process.execPath, args: [script, "stdio"] };
const full = { session: { permissions: "full" } };

test("a project's .mcp.json waits for trust; then pasted entries work, and each bad one costs only itself", async () => {
  const mcpServers = {
    s: {
      ...stateful,
      description: "Notes",
      autoApprove: ["count"],
      cwd: "sub",
      envFile: "vars",
      disabledTools: ["fail"],
    },
    off: { command: "no-such-server", disabled: true },
    broken: { command: "no-such-server" },
    invalid: { args: [] },
  };
  const saved = `\ufeff${JSON.stringify({ mcpServers }, null, 2).replaceAll("\n", "\r\n")}`;
  const workdir = tempDir({ ".mcp.json": saved, "sub/x": "", vars: "\ufeffGIVEN=yes\r\n" });
  const s = await toolUser({ ...full, workdir });
  expect(await s.use("mcp__s__about")).toContain("There is no tool");
  expect((await s.call("system.status")).notices).toEqual([expect.stringMatching(/\.mcp\.json.*rookery trust/)]);

  const { files } = await s.call("trust.list", { workdir });
  await s.call("trust.accept", { files: files.map(({ path, sha256 }) => ({ path, sha256 })) });
  expect(JSON.parse(await s.use("mcp__s__about"))).toMatchObject({ cwd: join(workdir, "sub"), given: "yes" });
  expect(await s.use("mcp__s__fail")).toContain("There is no tool");
  expect((await s.call("system.status")).notices).toEqual([expect.stringMatching(/\.mcp\.json:\d+:\d+: .*"invalid"/)]);
  expect((await s.call("mcp.list")).servers).toEqual([
    { name: "s", status: "ready", tools: 5 },
    { name: "off", status: "disabled" },
    { name: "broken", status: "failed", problem: expect.stringMatching(/"broken" failed.*ENOENT/) },
  ]);

  await s.call("session.configure", { permissions: "ask" });
  const task = await s.start("mcp__s__count");
  expect((await s.answer("deny")).description).toContain("count");
  await s.wait(task);
});

test("a server keeps its state through an error and a cancel, and its image reaches the model", async () => {
  const s = await toolUser(full, { mcpServers: { s: stateful, bad: { url: 7 } } });
  expect(await s.use("mcp__s__count")).toBe("count 1");
  expect(await s.use("mcp__s__fail")).toContain("no such row");
  expect(await s.use("mcp__s__count")).toBe("count 2");

  const { task_id } = await s.start("mcp__s__hang");
  await expect.poll(() => existsSync(join(s.workdir, "hanging"))).toBe(true);
  await s.call("tools.cancel_agent", { session_id: task_id });
  expect((await s.wait({ task_id })).status).toBe("cancelled");
  expect((await s.spawn("general", '["mcp__s__count"]', { wait: true })).output).toBe("count 3");

  const data = png().toString("base64");
  await s.spawn("general", JSON.stringify(["mcp__s__shot", { data }]), { wait: true });
  // The server called it a JPEG.
  expect(s.model.exchanges.at(-1).raw).toContain(`data:image/png;base64,${data}`);
  expect(s.model.refusals).toEqual([]);
});

test("an HTTP server's session outlasts a 500, and is opened again once the server has forgotten it", async () => {
  let sessions = [];
  let failing = false;
  const url = await listen(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = await json(request);
    const id = message.method === "initialize" ? sessions.push(statefulServer()) : request.headers["mcp-session-id"];
    if (failing || !sessions[id - 1]) return response.writeHead(failing ? 500 : 404).end();
    const reply = sessions[id - 1](message);
    response.writeHead(reply ? 200 : 202, { "content-type": "application/json", "mcp-session-id": id }).end(reply);
  });
  const s = await toolUser(full, { mcpServers: { s: { url } } });
  expect(await s.use("mcp__s__count")).toBe("count 1");
  failing = true;
  expect(await s.use("mcp__s__count")).toContain('"s" failed');
  failing = false;
  expect(await s.use("mcp__s__count")).toBe("count 2");
  sessions = [];
  expect(await s.use("mcp__s__count")).toBe("count 1");
});

test("an address with no type may be of the older transport", async () => {
  const answer = statefulServer();
  let stream;
  const url = await listen(async (request, response) => {
    if (request.method === "GET") {
      stream = response.writeHead(200, { "content-type": "text/event-stream" });
      return stream.write("event: endpoint\ndata: /messages\n\n");
    }
    if (request.url !== "/messages") return response.writeHead(405).end();
    const reply = answer(await json(request));
    response.writeHead(202).end();
    if (reply) stream.write(`event: message\ndata: ${reply}\n\n`);
  });
  const s = await toolUser(full, { mcpServers: { s: { url: `${url}/sse` } } });
  expect(await s.use("mcp__s__count")).toBe("count 1");
});

test("a thousand tools are looked up on demand, and leave each request's tools small and the same", async () => {
  const s = await toolUser(full, { mcpServers: { s: { ...stateful, env: { PADDING: 1000 } } } });
  expect(await s.use("find_tools", { query: "Report 737" })).toMatch(/^mcp__s__report_737: .*\nArguments: \{/);
  expect(await s.use("use_tool", { name: "mcp__s__report_737" })).toBe("report 737");
  const lists = new Set(s.model.requests.map(({ body }) => JSON.stringify(body.tools)));
  expect(lists.size).toBe(1);
  expect([...lists][0]).not.toContain("mcp__");
  expect(s.model.exchanges[0].raw.length).toBeLessThan(12_000);
});

test("a key in an entry's headers is masked before its server is ever reached", async () => {
  const headers = { Authorization: "Bearer tracker-key-0123456789" };
  const workdir = tempDir({ "copy.json": JSON.stringify(headers) });
  const mcpServers = { s: { url: "http://127.0.0.1/", headers, disabled: true } };
  const s = await toolUser({ workdir }, { mcpServers });
  expect(await s.use("read_file", { path: "copy.json" })).toContain("Bearer [secret]");
});

test("doctor names a broken server, and fails", async () => {
  const { home } = await served({ mcpServers: { good: stateful, broken: { command: "no-such-server" } } });
  const { code, stdout } = await rookery(["doctor"], { home, cwd: tempDir() });
  expect(stdout).toMatch(/good +ready +6.*The MCP server "broken" failed.*ENOENT/s);
  expect(code).toBe(1);
});
