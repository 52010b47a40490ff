import { expect, test } from "vitest";
import { read } from "../../support/files.ts";
import { scripted, served } from "../../support/hosts.ts";
import { rawSocket } from "../../support/raw-socket.ts";

const one = { agent: "acp", handle: "one" };

test("an agent streams 100 MB while one client stops reading: memory stays flat and another client gets it all", async () => {
  // With this heap the host would die if it held what it streams.
  const s = await served(
    { agents: [scripted()], limits: { messageBytes: 1_000_000 } },
    { env: { NODE_OPTIONS: "--max-old-space-size=64" } },
  );
  const deaf = await rawSocket(JSON.parse(read(s.home, "serve.json")));
  await deaf.ask({ method: "turn.subscribe", params: { session_id: s.id } });
  deaf.pause();
  let received = 0;
  await s.client.subscribe(s.id, ({ type, payload }) => {
    if (type === "token.delta") received += payload.text.length;
  });
  for (let megabytes = 0; megabytes < 99; megabytes++) await s.spawn("acp", "flood 1", { instance: "one" });
  // What is past the limit of one reply is not streamed.
  expect((await s.say(one, "flood 2", { busy: "queue" })).error).toContain("limits.messageBytes");
  await expect.poll(() => received, { timeout: 40_000 }).toBe(100_000_000);
});
