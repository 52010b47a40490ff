import { expect, test } from "vitest";
import { rookery, served } from "../../support/hosts.ts";
import { obedient, project } from "../../support/rewind.ts";

const SPENT = { status: 429, error: { message: "You've hit your usage limit.", code: "usage_limit_reached" } };

test("ps names the agents of a handed-over task, and the fallback is told of no restart", async () => {
  const s = await project({
    start: served,
    respond: (request) => (request.afterTool && request.model !== "spare" ? SPENT : obedient(request)),
    row: { fallback: "spare" },
    agents: [{ name: "spare", kind: "builtin", model: "mock/spare" }],
  });
  const { task_id } = await s.wait(await s.spawn("dev", "sh true"));
  expect(s.model.requests.at(-1).all).not.toContain("restart");
  const { stdout } = await rookery(["ps", "--session", s.id], { home: s.home, cwd: s.workdir });
  expect(stdout).toContain(`${task_id}: begun by dev, and handed over to spare`);
});
