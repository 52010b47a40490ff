import { expect, test } from "vitest";
import { apply } from "../../../webui/src/conversation/items.ts";
import { embedded } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

const one = { agent: "general", handle: "one" };
const KEY = "sk-0123456789abcdef";

const chunk = (delta) => `data: ${JSON.stringify({ choices: [{ delta }] })}\n\n`;

test("what a dropped stream said is withdrawn from history and from the panel, and nothing else is", async () => {
  const replies = [
    { ...uses("list_files"), content: "Looking.", reasoning: "First." },
    (response) =>
      response
        .writeHead(200, { "content-type": "text/event-stream" })
        .end(chunk({ reasoning_content: "Guess." }) + chunk({ content: `By ${KEY}, it is 4` })),
    { content: "It is 17.", reasoning: "Count." },
  ];
  const model = await mockModel(() => replies.shift());
  const s = await embedded(model.config, { env: { SOME_API_KEY: KEY } });
  const events = await s.events();
  expect(await s.say(one, "How many?")).toMatchObject({ output: "It is 17." });

  await expect.poll(() => events.map(({ type }) => type)).toContain("message.complete");
  const panel = { items: [], running: new Set() };
  for (const event of events) apply(panel, event);
  const said = panel.items.filter(({ kind }) => kind === "reply" || kind === "thinking");
  expect(said.map(({ text }) => text)).toEqual(["First.", "Looking.", "Count.", "It is 17."]);

  await s.restart();
  expect((await s.history(one)).filter(({ role }) => role === "assistant")).toMatchObject([
    { reasoning_content: "First.", content: "Looking." },
    { reasoning_content: "Count.", content: "It is 17." },
  ]);
});
