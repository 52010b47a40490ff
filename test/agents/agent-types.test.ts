import { expect, test } from "vitest";
import { tempDir } from "../support/files.ts";
import { embedded, scripted } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";

async function withModel(homeFiles = {}, projectFiles = {}, more = {}) {
  const model = await mockModel(() => "done");
  const options = { home: tempDir(homeFiles), workdir: tempDir(projectFiles), session: { permissions: "full" } };
  const api = await embedded({ ...model.config, ...more }, options);
  const ask = async (agent) => ({ ...(await api.spawn(agent, "go", { wait: true })), ...model.requests.at(-1) });
  const notices = async () => (await api.call("session.resume")).info.notices;
  return { api, ask, notices };
}

test("the shipped types have a prompt each, and only the builder can write", async () => {
  const { ask } = await withModel();
  const prompts = new Set();
  for (const name of ["explorer", "reviewer", "planner", "verifier", "writer", "builder"]) {
    const { system, tools } = await ask(name);
    prompts.add(system.split("\n")[0]);
    expect(tools.includes("edit_file"), name).toBe(name === "builder");
  }
  expect(prompts.size).toBe(6);
  expect((await ask("scout")).agent).toBe("explorer");
  expect((await ask("Explore")).agent).toBe("explorer");
});

test("types run on an outside default agent, and a config row of the same name comes first", async () => {
  const agents = [scripted("acp"), { name: "writer", kind: "builtin", systemPrompt: "Rhyme." }];
  const { api, ask } = await withModel({}, {}, { agents, defaultAgent: "acp" });
  const { rows } = await api.call("subagents.list");
  expect(rows.find(({ name }) => name === "reviewer").kind).toBe("acp");
  expect(await api.spawn("reviewer", "hello", { wait: true })).toMatchObject({ status: "completed" });
  expect((await ask("writer")).system).toMatch(/^Rhyme\./);
});

test("a Markdown agent reads the same with a BOM, CRLF and a colon in its description", async () => {
  const file =
    "---\ndescription: Use when: it is late\ntools: Read, Grep\nmodel: mock/small\ncolor: red\n---\n\nBe brief.\n";
  const { api, ask } = await withModel({
    "agents/clean.md": file,
    "agents/saved.md": `\ufeff${file.replaceAll("\n", "\r\n")}`,
  });
  const { rows } = await api.call("subagents.list");
  for (const name of ["clean", "saved"]) {
    expect(rows.find((row) => row.name === name).description).toBe("Use when: it is late");
    expect(await ask(name)).toMatchObject({
      model: "small",
      tools: ["read_file", "grep"],
      system: expect.stringMatching(/^Be brief\.\n\n/),
    });
  }
});

test("a project's agent waits for trust, and Carina's profiles cap it", async () => {
  const { api, ask, notices } = await withModel(
    {},
    {
      ".carina/agents/a.md": "---\nname: fixer\nprofile: safe-edit\nmode: subagent\n---\nFix it.",
      ".carina/agents/b.md": "---\nname: looker\n---\nLook.",
    },
  );
  await expect(ask("fixer")).rejects.toThrow('There is no agent "fixer"');
  expect((await notices()).join()).toContain("rookery trust");
  await api.call("trust.accept", await api.call("trust.list", { workdir: api.workdir }));
  expect((await ask("fixer")).system).toContain("You may edit files in the working directory.");
  expect((await ask("looker")).tools).not.toContain("edit_file");
});

test("a broken agent file is named with its line, and hides no other", async () => {
  const { ask, notices } = await withModel({
    "agents/bad.md": "---\nname: bad\npermissions: readonly\n---\nx",
    "agents/slip.md": "---\nname: slip\n\npermisions: read-only\n---\nx",
    "agents/good.md": "---\n---\nFine.",
  });
  expect(await notices()).toEqual([
    expect.stringMatching(/bad\.md:3: permissions: .*Did you mean "read-only"/),
    expect.stringMatching(/slip\.md:4: unknown key "permisions"/),
  ]);
  expect((await ask("good")).status).toBe("completed");
});
