import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { describe, expect, test } from "vitest";
import { lines, tempDir } from "../../support/files.ts";
import { scripted } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { HOUR, scheduling } from "../../support/schedules.ts";

describe("loops", () => {
  test("it repeats in the conversation, at the pace that its agent asks for, until loop_done", async () => {
    const model = await mockModel(({ afterTool, last }) => {
      if (afterTool) return "noted";
      if (/iteration 1 /.test(last)) return uses("loop_schedule_wakeup", { delay_seconds: 7200 });
      if (/iteration 2 /.test(last)) return uses("create_loop", { prompt: "more", every: "1m" });
      if (/iteration 3 /.test(last)) return uses("loop_done", { reason: "green" });
      return uses("create_loop", { prompt: "check the build", every: "5m", stop_when: "it is green" });
    });
    const s = await scheduling({ config: model.config });
    await s.say(undefined, "keep an eye on the build");
    for (const [count, pause] of [300, 7200, 300].entries()) {
      await expect.poll(async () => (await s.view()).next_at - s.clock.now()).toBe(pause * 1000);
      if (count === 1) await s.restart();
      s.clock.pass(pause);
      await s.fired(count + 1);
    }
    expect(await s.view()).toMatchObject({ status: "ended", reason: "Its agent ended it: green", next_at: undefined });
    const [before, , inside] = model.requests;
    expect([inside.tools, inside.update]).toEqual([before.tools, expect.stringContaining("The tool loop_done")]);
    expect(inside.all).toMatch(/keep an eye on the build.*check the build.*it is green/s);
    expect(model.requests[5].last).toContain("Only a turn that the user began");
    expect(s.host().idle).toBe(true);
  });

  test("an ACP agent starts, paces and ends a loop with the tools that it listed before", async () => {
    const log = join(tempDir(), "log");
    const s = await scheduling({ config: { agents: [scripted("acp", [`--log=${log}`])] } });
    const target = { agent: "acp", handle: "one" };
    const first = await s.send(target, "servers");
    await s.speaking(target);
    const [{ url, headers }] = JSON.parse(lines(log).at(-1));
    const client = new Client({ name: "test", version: "1" });
    const requestInit = { headers: { Authorization: headers[0].value } };
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain("loop_done");
    async function turnCalls(name, input) {
      await s.speaking(target);
      expect(await client.callTool({ name, arguments: input })).toMatchObject({ isError: false });
      await s.steer(target, "finish");
    }
    await turnCalls("create_loop", { prompt: "hold on", every: "5m" });
    await s.wait(first);
    s.clock.pass(300);
    await turnCalls("loop_schedule_wakeup", { delay_seconds: 900 });
    await expect.poll(async () => (await s.view()).next_at - s.clock.now()).toBe(900_000);
    s.clock.pass(900);
    await turnCalls("loop_done", { reason: "green" });
    await s.fired(2);
    expect(await s.view()).toMatchObject({ instance: "acp/one", status: "ended", reason: "Its agent ended it: green" });
    await client.close();
  });

  test.each([
    [{ max_iterations: 2 }, 2, /max_iterations/],
    [{ max_age_days: 1 }, 3, /max_age_days/],
  ])("it ends by itself at %o", async (limit, count, reason) => {
    const s = await scheduling({ config: (await mockModel(() => "ok")).config });
    await s.call("tools.create_loop", { prompt: "look", every: "7h", ...limit });
    for (let each = 1; each <= 5; each++) {
      s.clock.pass(7 * HOUR);
      await s.fired(Math.min(each, count));
    }
    expect(await s.view()).toMatchObject({ status: "ended", reason: expect.stringMatching(reason) });
  });
});
