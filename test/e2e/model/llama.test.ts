// SmolLM2-360M on a real llama-server. It is far too small for real work: this proves the protocol, and no more.
import { expect, inject, test } from "vitest";
import { routeModel } from "../../../src/agents/models.ts";
import { localServerOf, noteServer } from "../../../src/agents/pricing/local-servers.ts";
import { writeFiles } from "../../support/files.ts";
import { embedded, rookery, served } from "../../support/hosts.ts";

const config = { providers: { local: { baseUrl: inject("baseUrl") } }, models: { default: "local/smollm2" } };

test("doctor --call sees it call a tool", async () => {
  const { home, workdir: cwd } = await served(config);
  const { code, stdout } = await rookery(["doctor", "--call"], { home, cwd });
  expect(stdout).toMatch(/local\/smollm2 +called the tool/);
  expect(code).toBe(0);
});

test("general reads a file with a tool and says what is in it, at no cost", async () => {
  const s = await embedded(config, { session: { budget: { usd: 1 } } });
  writeFiles(s.workdir, { "notes.txt": "The password is marmalade.\n" });
  const events = await s.events();
  const { status, error, output, usage } = await s.say({ agent: "general", handle: "one" }, "Read the file notes.txt.");
  expect({ status, error }).toEqual({ status: "completed", error: undefined });
  const call = events.find(({ type }) => type === "tool.start");
  expect(call?.payload).toMatchObject({ name: "read_file", arguments: { path: "notes.txt" } });
  expect(output).toContain("marmalade");
  expect(usage).toMatchObject({ cost_usd: 0, estimated: undefined });
  expect(usage.input_tokens).toBeGreaterThan(1000);
});

test("the server's own window is found", async () => {
  const { route } = routeModel("local/smollm2", config, {});
  noteServer(route, Object.fromEntries((await fetch(`${route.baseUrl}/models`)).headers));
  expect(await localServerOf(route).contextWindow(route, new AbortController().signal)).toBe(8192);
});
