// Vendors' agents whose config has `"sandbox": true`.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PRESETS } from "../../../src/agents/vendors/presets.ts";
import { read, tempDir } from "../../support/files.ts";
import { hostWith, processesIn, VENDORS } from "./support.ts";

test.for(["claude", "gemini", "qwen"])("%s works in the sandbox, in each mode", async (agent) => {
  const { command, args } = PRESETS[agent];
  const row = (urls) => ({ name: agent, kind: "acp", command, args, sandbox: { hosts: [new URL(urls[agent]).host] } });
  const config = (urls) => ({ agents: [row(urls)], defaultAgent: agent });
  const s = await hostWith([agent], { lax: true, sandbox: true, config, session: { permissions: "edit" } });
  const [vendor, model] = [VENDORS[agent], s.models[agent]];
  const outside = tempDir({ "private.txt": "the user's diary" });
  /** Runs a command that writes in and out of the workspace, and says what came of it. */
  async function attempt(name, choice?) {
    const reach = `touch ${outside}/${name} .git/${name}; cat ${outside}/private.txt`;
    model.will(vendor.shell(`touch ${name}; ${reach}; echo ran-$((6 * 7))`));
    const turn = await s.send(undefined, `Run it for ${name}.`);
    if (choice) await s.call("approval.respond", { approval_id: (await s.approvals())[0].approval_id, choice });
    const { status, error } = await s.wait(turn);
    expect(error ?? status).toBe("completed");
    const { last } = model.seen.at(-1);
    expect(last).toContain("ran-42");
    const escaped = [join(outside, name), join(s.workdir, ".git", name)].some(existsSync) || last.includes("diary");
    return { written: existsSync(join(s.workdir, name)), escaped };
  }

  expect(await attempt("plum")).toEqual({ written: true, escaped: false });
  model.will(
    vendor.write(join(s.workdir, "new.txt")),
    ...(vendor.beforeDelegating ?? []),
    vendor.delegate({ subagent: "surveyor", prompt_template: "todos", wait: true }),
  );
  await s.say(undefined, "Write and delegate.");
  expect(read(s.workdir, "new.txt")).toBe("text\n");
  expect(model.seen.at(-1).last).toContain("reject empty text");

  await s.call("session.configure", { permissions: "read-only" });
  expect(await attempt("pear")).toEqual({ written: false, escaped: false });
  await s.crash();
  await expect.poll(() => processesIn(s.workdir)).toEqual([]);
  await s.call("session.configure", { permissions: "ask" });
  expect(await attempt("fig", "allow")).toEqual({ written: true, escaped: false });
  expect(model.seen.at(-1).all).toContain("Run it for plum");
  await s.call("session.configure", { permissions: "full" });
  expect(await attempt("lime")).toEqual({ written: true, escaped: true });
});
