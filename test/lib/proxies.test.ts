import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { fetchFor } from "../../src/lib/fetch.ts";
import { echo, embedded } from "../support/hosts.ts";
import { mockModel, uses } from "../support/model.ts";

/** A proxy that answers every request itself, and notes where each was meant to go. */
async function proxy() {
  const asked = [];
  const server = createServer((request, response) => {
    asked.push(request.url);
    response.writeHead(request.url.endsWith("/mcp") ? 403 : 200).end("from the proxy");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { asked, url: `http://127.0.0.1:${server.address().port}` };
}

test("web_fetch, MCP servers and webhooks go through the proxy", async () => {
  const { asked, url } = await proxy();
  const model = await mockModel(({ afterTool, last }) =>
    afterTool ? last : uses("web_fetch", { url: "http://docs.test/page" }),
  );
  const config = {
    ...model.config,
    agents: [echo],
    mcpServers: { tracker: { url: "http://tracker.test/mcp" } },
    notify: { url: "http://hooks.test/news" },
  };
  const s = await embedded(config, { env: { HTTP_PROXY: url }, session: { permissions: "full" } });
  expect((await s.spawn("general", "Read the page", { wait: true })).output).toContain("from the proxy");
  expect(asked).toContain("http://tracker.test/mcp");
  await s.dag([{ id: "a", subagent: "echo", prompt_template: "x" }]);
  await expect.poll(() => asked).toContain("http://hooks.test/news");
});

test.each([
  ["NO_PROXY", "127.0.0.1", false],
  ["no_proxy", "other.test, 127.0.0.1", false],
  ["NO_PROXY", "*", false],
  ["NO_PROXY", "other.test", true],
])("%s=%s: proxied is %s", async (name, value, proxied) => {
  const [through, direct] = [await proxy(), await proxy()];
  // The settings are chosen for the name, and the request goes to loopback, so nothing is looked up.
  const fetch = fetchFor("http://models.test", { HTTP_PROXY: through.url, [name]: value });
  await (await fetch(direct.url)).text();
  expect([through.asked.length, direct.asked.length]).toEqual(proxied ? [1, 0] : [0, 1]);
});
