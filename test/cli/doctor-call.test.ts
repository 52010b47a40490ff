import { expect, test } from "vitest";
import { rookery, served } from "../support/hosts.ts";
import { APIS, listen, mockModel, uses } from "../support/model.ts";

test("doctor --call calls each model once with a tool, and plain doctor calls none", async () => {
  const models = await Promise.all(
    APIS.map((api) => mockModel(() => uses("read_file", { path: "notes.txt" }), { api })),
  );
  const providers = Object.fromEntries(models.map(({ config }, i) => [`p${i}`, config.providers.mock]));
  const aliases = Object.fromEntries(APIS.map((api, i) => [api, `p${i}/test-model`]));
  const { home, workdir: cwd } = await served({ providers, models: { default: "openai", aliases } });
  await rookery(["doctor"], { home, cwd });
  expect(models.flatMap(({ requests }) => requests)).toEqual([]);

  const { code, stdout } = await rookery(["doctor", "--call"], { home, cwd });
  expect(stdout.match(/p\d\/test-model +called the tool/g)).toHaveLength(4);
  expect(code).toBe(0);
  expect(models.map(({ requests }) => requests.map(({ tools }) => tools))).toEqual(APIS.map(() => [["read_file"]]));
});

test("doctor --call fails on a refused key, which it doesn't show, on a missing one, and on no tool call", async () => {
  const env = { BAD_API_KEY: "sk-wrong-0123456789" };
  const refusing = await listen((request, response) =>
    response.writeHead(401).end(JSON.stringify({ error: { message: `Bad key: ${request.headers.authorization}` } })),
  );
  const { config } = await mockModel(() => "I can't read files.");
  const { home, workdir: cwd } = await served({
    providers: { ...config.providers, bad: { baseUrl: `${refusing}/v1`, apiKeyEnv: "BAD_API_KEY" } },
    models: { ...config.models, judge: "bad/m", research: "openai/gpt-5.5" },
  });
  const { code, stdout } = await rookery(["doctor", "--call", "--json"], { home, cwd, env });
  expect(JSON.parse(stdout).models.map(({ problem }) => problem)).toEqual([
    expect.stringContaining("did not call the tool"),
    expect.stringContaining("HTTP 401"),
    expect.stringContaining("needs OPENAI_API_KEY"),
  ]);
  expect(stdout).not.toContain("0123456789");
  expect(code).toBe(1);
});
