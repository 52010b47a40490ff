import { join } from "node:path";
import { expect, test } from "vitest";
import { planText } from "../../protocol/format/plan.ts";
import { tempDir } from "../support/files.ts";
import { scripted } from "../support/hosts.ts";
import { toolUser } from "../support/tool-user.ts";

test("a builtin agent's plan and an external one's are shown alike", async () => {
  const plan = [
    { step: "Read", status: "completed" },
    { step: "Fix\nit", status: "in_progress" },
    { step: "Test", status: "pending" },
  ];
  const entries = plan.map(({ step, status }) => ({ content: step, status, priority: "medium" }));
  const updates = join(tempDir({ "u.json": JSON.stringify([{ sessionUpdate: "plan", entries }]) }), "u.json");
  const s = await toolUser({}, { agents: [scripted()] });
  expect(await s.use("update_plan", { plan })).toBe("1 of 3 done");
  await s.say({ agent: "acp", handle: "two" }, `updates ${updates}`);
  for (const [agent, handle] of [
    ["general", "one"],
    ["acp", "two"],
  ]) {
    const calls = (await s.history({ agent, handle })).flatMap((row) => row.tool_calls ?? []);
    expect(calls.map((call) => planText(call.name, call.arguments))).toEqual([
      "plan: 1 of 3 done\n  [x] Read\n  [>] Fix it\n  [ ] Test",
    ]);
  }
});
