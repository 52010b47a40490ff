import { expect, test } from "vitest";
import { embedded } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";

const SPENT = { status: 429, error: { message: "You've hit your usage limit.", code: "usage_limit_reached" } };

test("a task that insisted on a model runs on a fallback that takes none", async () => {
  const model = await mockModel(() => SPENT);
  const agents = [
    { name: "paid", kind: "builtin", fallback: "spare" },
    { name: "spare", kind: "cli", command: "cat", readOnly: true },
  ];
  const s = await embedded({ ...model.config, agents });
  const { info } = await s.call("session.resume");
  const task = await s.spawn("paid", "Look.", { model: info.model });
  expect(await s.wait(task)).toMatchObject({ agent: "spare", status: "completed", output: "Look." });
});
