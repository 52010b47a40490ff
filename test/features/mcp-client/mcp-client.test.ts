import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { lines, read } from "../../support/files.ts";
import { embedded, isAlive } from "../../support/hosts.ts";
import { notesServer } from "../../support/mcp-server.mjs";
import { mockModel, uses } from "../../support/model.ts";

const notes = { command: process.execPath, args: [join(import.meta.dirname, "../../support/mcp-server.mjs"), "stdio"] };
const full = { session: { permissions: "full" } };

/** A model that calls the tool whose name starts as the prompt says, and then repeats its result. */
const caller = () =>
  mockModel(({ afterTool, last, tools }) => {
    const [start, args = "{}"] = last.split(" | ");
    const tool = tools.find((name) => name.startsWith(start));
    return afterTool ? last : tool ? uses(tool, JSON.parse(args)) : `only ${tools.filter((name) => /^mcp/.test(name))}`;
  });

test("a stdio server's tool is asked about, runs in the working directory, and is absent when read-only", async () => {
  const s = await embedded({ ...(await caller()).config, mcpServers: { notes } });
  for (const choice of ["deny", "allow"]) {
    const task = await s.spawn("general", `mcp__notes__note_write | {"text":"${choice}"}`);
    const [request] = await s.approvals();
    expect(request.description).toContain(`note.write on the MCP server "notes" with {"text":"${choice}"}`);
    await s.call("approval.respond", { approval_id: request.approval_id, choice });
    await s.wait(task);
  }
  expect(lines(s.workdir, "notes.txt")).toEqual(["allow"]);
  expect((await s.spawn("general", "mcp__", { permissions: "read-only", wait: true })).output).toBe("only ");
});

test("a server gets only the secrets named for it, comes back after a crash, and ends with the host", async () => {
  const env = { NOTES_TOKEN: "notes-secret-value", OTHER_API_KEY: "other-secret-value" };
  const mcpServers = { notes: { ...notes, env: { GIVEN: "$".concat("{NOTES_TOKEN}") } } };
  const s = await embedded({ ...(await caller()).config, mcpServers }, { ...full, env });
  const crashed = await s.spawn("general", "mcp__notes__crash", { wait: true });
  expect(crashed.output).toMatch(/"notes" failed.*the disk is on fire/s);
  const about = JSON.parse((await s.spawn("general", "mcp__notes__about", { wait: true })).output);
  expect(about.env.GIVEN).toBe("[secret]");
  expect(Object.keys(about.env).filter((name) => name in env)).toEqual([]);
  expect(read(s.home, "sessions", s.id, "journal.jsonl")).not.toContain("secret-value");
  await s.host().close();
  expect(isAlive(about.pid)).toBe(false);
});

test("an HTTP server gets its headers; a broken one costs a notice; `mcps` narrows", async () => {
  const handler = createMcpHandler(notesServer);
  const seen = new Set();
  const server = createServer(async (request, response) => {
    seen.add(request.headers.authorization);
    const { method, headers } = request;
    const body = (await text(request)) || undefined;
    const answer = await handler.fetch(new Request("http://127.0.0.1/mcp", { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const web = { url: `http://127.0.0.1:${server.address().port}/mcp`, headers: { Authorization: "Bearer abc" } };
  const mcpServers = { web, broken: { command: "no-such-server" } };
  const agents = [{ name: "narrow", kind: "builtin", mcps: [] }];
  const s = await embedded({ ...(await caller()).config, mcpServers, agents }, full);
  const events = await s.events();
  expect((await s.spawn("general", 'mcp__web__add | {"a":2,"b":3}', { wait: true })).output).toBe("sum 5");
  expect([...seen]).toEqual(["Bearer abc"]);
  const notices = events.filter(({ type }) => type === "notice").map(({ payload }) => payload.text);
  expect(notices).toEqual([expect.stringMatching(/"broken" failed.*ENOENT/)]);
  const run = await s.dag([{ id: "n", subagent: "narrow", prompt_template: "mcp__", mcps: ["web"] }]);
  expect(run.terminal_outputs[0].text).toBe("only ");
});
