import { expect, test } from "vitest";
import { read, tempDir } from "../support/files.ts";
import { embedded } from "../support/hosts.ts";
import { PDF, png } from "../support/images.ts";
import { call, calls, mockModel } from "../support/model.ts";
import { toolUser } from "../support/tool-user.ts";

const FILES = { "shot.jpg": png(1), "paper.pdf": PDF, "cut.png": png(2).subarray(0, 40) };
const base64 = (name) => FILES[name].toString("base64");

/** Its model reads the files that each message names. */
async function reader(options) {
  let wanted = [];
  const model = await mockModel(
    () => (wanted.length ? calls(...wanted.splice(0).map((path) => call("read_file", { path }))) : "Seen."),
    options,
  );
  const s = await embedded(model.config, { workdir: tempDir(FILES) });
  const show = async (...paths) => {
    wanted = paths;
    expect((await s.say({ agent: "general", handle: "one" }, "Look.")).output).toBe("Seen.");
    return model.exchanges.at(-1).raw;
  };
  return { s, model, show };
}

test.each([
  ["anthropic", "claude-opus-5-5", '"type":"document"'],
  ["openai", "gpt-5", '"type":"input_file"'],
  ["google", "gemini-3-pro", '"inlineData"'],
  ["google", "gemini-2.5-pro", '"inlineData"'],
  ["openai-compatible", "any", '"type":"image_url"'],
])("an image and a PDF reach %s (%s), and a damaged image costs only itself", async (api, name, form) => {
  const { s, model, show } = await reader({ api, model: name });
  const request = await show("shot.jpg", "paper.pdf");
  for (const part of [base64("shot.jpg"), base64("paper.pdf"), form]) expect(request).toContain(part);
  expect(model.refusals).toEqual([]);

  await s.restart();
  expect(await show("cut.png")).toContain("You can't see cut.png");
  expect(await show()).toContain(base64("shot.jpg"));
  expect(model.refusals).toHaveLength(1);
});

test("a model that can't see is told so, and goes on", async () => {
  const { show } = await reader({ dialect: "llama.cpp" });
  expect(await show("shot.jpg", "paper.pdf")).toMatch(/can't see shot.jpg.*can't see paper.pdf/);
});

test("a text that isn't UTF-8 is said to be so, and is neither garbled nor changed", async () => {
  const key = "clé-secrète-0123456789";
  const files = {
    "latin.txt": Buffer.from("plain\r\ncaf\xe9\r\n", "latin1"),
    "mixed.txt": Buffer.concat([Buffer.from(`\ufeffcafé\n${key} `), Buffer.from([0xe9])]),
    "wide.txt": Buffer.from("\ufeffcafé\r\n", "utf16le"),
    "fake.png": "only text",
    "huge.png": Buffer.concat([png(), Buffer.alloc(4 * 2 ** 20)]),
  };
  const s = await toolUser({ workdir: tempDir(files), session: { permissions: "full" }, env: { MY_TOKEN: key } });
  const shown = (path) => s.use("read_file", { path });
  expect(await shown("latin.txt")).toMatch(/^\[This file is not UTF-8.*\n1\tplain\n2\tcaf\\xe9\n?$/);
  expect(await shown("mixed.txt")).toMatch(/not UTF-8.*\n1\tcafé\n2\t\[secret\]/);
  expect(await shown("wide.txt")).toMatch(/UTF-16.*\n1\tcafé\n?$/);
  expect(await shown("fake.png")).toContain("1\tonly text");
  expect(await shown("huge.png")).toContain("larger than 3.75 MiB");
  expect(await s.use("grep", { pattern: "caf", path: "latin.txt" })).toContain("[not UTF-8");
  const before = read(s.workdir, "latin.txt");
  expect(await s.use("edit_file", { path: "latin.txt", old_text: "plain", new_text: "x" })).toContain("not UTF-8");
  expect(read(s.workdir, "latin.txt")).toBe(before);
});
