import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { embedded } from "../support/hosts.ts";
import { listen, mockModel, uses } from "../support/model.ts";
import { toolUser } from "../support/tool-user.ts";

const page = { title: "Release notes", url: "https://example.com/7" };
const KEY = "search-key-0123456789";
const query = "v7 & more?";

/** Each answers only a request in its documented form. */
const SERVICES = {
  brave: ({ url, headers }) =>
    url.pathname === "/web/search" &&
    url.searchParams.get("q") === query &&
    headers["x-subscription-token"] === KEY && { web: { results: [{ ...page, description: "Version 7" }] } },
  tavily: ({ url, headers, body }) =>
    url.pathname === "/search" &&
    JSON.parse(body).query === query &&
    headers.authorization === `Bearer ${KEY}` && { results: [{ ...page, content: "Version 7" }] },
  searxng: ({ url: { searchParams } }) =>
    searchParams.get("format") === "json" &&
    searchParams.get("q") === query && { results: [{ ...page, content: "Version 7" }] },
};

test.each(Object.keys(SERVICES))("a search of %s asks first, and a failure names its cause", async (service) => {
  let requests = 0;
  const baseUrl = await listen(async (request, response) => {
    requests++;
    const reply = SERVICES[service]({
      url: new URL(request.url, baseUrl),
      headers: request.headers,
      body: await text(request),
    });
    response.writeHead(reply ? 200 : 422).end(JSON.stringify(reply));
  });
  const s = await toolUser({ env: { BRAVE_API_KEY: KEY, TAVILY_API_KEY: KEY } }, { webSearch: { service, baseUrl } });
  const task = await s.start("web_search", { query });
  await s.approvals();
  expect(requests).toBe(0);
  expect((await s.answer("allow_session")).description).toContain(query);
  expect((await s.wait(task)).output).toBe(`Release notes\n${page.url}\nVersion 7`);
  expect(await s.use("web_search", { query: "other" })).toContain(`${service} failed: HTTP 422`);
});

const block = (index, content_block, ...deltas) => [
  { type: "content_block_start", index, content_block },
  ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
  { type: "content_block_stop", index },
];
const item = { type: "message", id: "m" };
const usage = { input_tokens: 5000, output_tokens: 10 };

/** How each provider's search is asked for, and the events of its reply. */
const PROVIDERS = {
  anthropic: [
    { type: "web_search_20250305", name: "web_search", max_uses: 3 },
    { type: "message_start", message: { id: "m", usage } },
    ...block(
      0,
      { type: "server_tool_use", id: "s", name: "web_search", input: {} },
      { type: "input_json_delta", partial_json: '{"query":"v7"}' },
    ),
    ...block(1, {
      type: "web_search_tool_result",
      tool_use_id: "s",
      content: [{ type: "web_search_result", ...page, encrypted_content: "e" }],
    }),
    ...block(2, { type: "text", text: "" }, { type: "text_delta", text: "Version 7" }),
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage },
    { type: "message_stop" },
  ],
  openai: [
    { type: "web_search" },
    { type: "response.output_item.added", output_index: 0, item },
    { type: "response.output_text.delta", item_id: "m", delta: "Version 7" },
    {
      type: "response.output_text.annotation.added",
      annotation: { type: "url_citation", ...page, start_index: 0, end_index: 9 },
    },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { usage } },
  ],
  google: [
    { googleSearch: {} },
    {
      candidates: [
        {
          content: { parts: [{ text: "Version 7" }] },
          finishReason: "STOP",
          groundingMetadata: { groundingChunks: [{ web: { uri: page.url, title: page.title } }] },
        },
      ],
      usageMetadata: { promptTokenCount: 5000, candidatesTokenCount: 10 },
    },
  ],
};

test.each(Object.keys(PROVIDERS))("research searches with %s's own search, and its tokens count", async (api) => {
  const [tool, ...events] = PROVIDERS[api];
  const searching = (response) =>
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  const model = await mockModel(
    ({ system, afterTool, last }) =>
      system.startsWith("Search") ? searching : afterTool ? last : uses("web_search", { query }),
    { api, model: api === "google" ? "gemini-3-pro" : undefined },
  );
  const s = await embedded(model.config, { session: { permissions: "full" } });
  const { output, usage } = await s.call("tools.research", { task: "Which version?", web: true });
  expect(output).toContain("Version 7");
  expect(output).toContain(`- ${page.url} Release notes`);
  expect(model.requests[1].body.tools).toEqual([tool]);
  expect(usage.input_tokens).toBeGreaterThanOrEqual(5000);
  expect(model.refusals).toEqual([]);
});

test("with no way to search, the tool isn't listed", async () => {
  const s = await toolUser();
  expect(await s.use("web_search", { query })).toContain("There is no tool");
});
