import { expect, test } from "vitest";
import { rookery, served } from "../../support/hosts.ts";
import { mockModel } from "../../support/model.ts";

test("the terminal says once why it tries again, in whole sentences", async () => {
  const replies = [
    (response) => response.writeHead(429, { "retry-after": "2" }).end('{"error":{"message":"Slow down"}}'),
    (response) =>
      response.writeHead(200, { "content-type": "text/event-stream" }).write(":\n\n", () => response.destroy()),
  ];
  const s = await served((await mockModel(() => replies.shift() ?? "Done.")).config);
  const { code, stderr } = await rookery(["spawn", "general", "x"], { home: s.home, cwd: s.workdir });
  expect(code).toBe(0);
  expect(stderr.match(/Slow down.*/g)).toEqual([expect.stringMatching(/^Slow down\. Trying again/)]);
  expect(stderr).toMatch(/The reply broke off \(.+\)\. Trying again/);
});
