// The manual's examples, taken from its pages as they stand.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { DEFAULT_LIMITS } from "../../protocol/config.ts";
import { createProgram } from "../../src/cli/program.ts";
import { parseJsonDocument } from "../../src/config/document.ts";
import { checkConfig } from "../../src/config/load.ts";
import { commandsIn, page, pages } from "../support/docs.ts";
import { gitRepo, ROOT, read, tempDir, writeFiles } from "../support/files.ts";
import { claimProject, flowHost } from "../support/flows.ts";
import { rookery, startHost } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";

test("the build carries the licence of each package that it copies", () => {
  const notices = read(ROOT, "dist/LICENSES.md");
  for (const name of ["zod", "ws", "yaml", "@agentclientprotocol/sdk"])
    expect(notices).toContain(read(ROOT, `node_modules/${name}/LICENSE`).trim());
});

test("every link leads to a file and a heading, and the README names every page", () => {
  const broken = pages.flatMap(({ path, links }) =>
    links.flatMap((link) => {
      if (/^https?:/.test(link)) return [];
      const [file, anchor] = link.split("#");
      const target = file ? normalize(join(dirname(path), file)) : path;
      const found = anchor
        ? pages.find((each) => each.path === target)?.anchors.includes(anchor)
        : existsSync(join(ROOT, target));
      return found ? [] : [`${path}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
  expect(page("README").links).toEqual(expect.arrayContaining(pages.slice(1).map(({ path }) => path)));
});

test("the source files and npm scripts that are named exist, and no folder, command or limit is left out", () => {
  const { spans } = page("architecture");
  const sources = spans.filter((span) => /^[\w/-]+\/[\w-]+\.ts$/.test(span));
  expect(sources.filter((file) => ![".", "src"].some((base) => existsSync(join(ROOT, base, file))))).toEqual([]);
  const folders = readdirSync(join(ROOT, "src")).filter((name) => !name.includes("."));
  expect(folders.filter((name) => !spans.includes(`src/${name}/`))).toEqual([]);

  const { scripts } = JSON.parse(read(ROOT, "package.json"));
  const named = pages.flatMap(({ path }) =>
    [...read(ROOT, path).matchAll(/npm run ([\w:]+)/g)].map(([, name]) => name),
  );
  expect(named.filter((name) => !scripts[name])).toEqual([]);

  const listed = page("cli").spans.map((span) => span.replace(/^rookery /, "").split(" ")[0]);
  const commands = createProgram().commands.map((command) => command.name());
  expect(commands.filter((name) => !listed.includes(name))).toEqual([]);
  expect(Object.keys(DEFAULT_LIMITS).filter((name) => !page("config").spans.includes(name))).toEqual([]);
});

/** What the real program objects to in these arguments. It is stopped before it acts. */
async function objectionTo(args) {
  const program = createProgram();
  const silence = (command) => command.configureOutput({ writeOut() {}, writeErr() {} }).commands.forEach(silence);
  silence(program);
  const parsed = new Error("parsed");
  program.hook("preAction", (_, command) => {
    // The program itself takes any word for a directory.
    throw command === program && /^[a-z]/.test(command.args[0] ?? "") ? new Error("no such command") : parsed;
  });
  const error = await program.parseAsync(args, { from: "user" }).catch((thrown) => thrown);
  return error === parsed ? undefined : error;
}

test("every `rookery` line parses; in prose it may leave out what is required", async () => {
  for (const wrong of ["spwan a b", "ps --nope", "spawn general", "workflow rnu x"])
    expect(await objectionTo(wrong.split(" ")), wrong).toBeDefined();
  const objections = [];
  let count = 0;
  for (const { path, blocks, spans } of pages) {
    const lines = blocks("sh").flatMap(commandsIn);
    const mentions = spans.flatMap((span) => commandsIn(span.replace(/ ….*/, "")));
    for (const args of [...lines, ...mentions]) {
      const error = await objectionTo(args);
      const isPartial = !lines.includes(args) && /^commander\.(missing|help|optionMissing)/.test(error?.code);
      if (error && !isPartial) objections.push(`${path}: rookery ${args.join(" ")}: ${error.message}`);
      count++;
    }
  }
  expect(objections).toEqual([]);
  expect(count).toBeGreaterThan(80);
});

test("the README's commands that need no model run", async () => {
  const place = { home: tempDir(), cwd: gitRepo() };
  onTestFinished(() => rookery(["stop"], place));
  const block = page("README")
    .blocks("sh")
    .find((text) => text.includes("spawn surveyor"));
  const printed = [];
  for (const args of commandsIn(block)) {
    const { code, stdout, stderr } = await rookery(args, place);
    expect(code, stderr).toBe(0);
    printed.push(stdout);
  }
  const expected = ["Largest files", "export function parse", "surveyor/look", "No model is connected"];
  expect(printed).toEqual(expected.map((text) => expect.stringContaining(text)));
});

test("every config example loads", () => {
  const examples = pages.flatMap(({ path, blocks }) =>
    blocks("json", "jsonc").map((text) => parseJsonDocument(path, text)),
  );
  // The others are a DAG, which is run below, and a notification.
  const configs = examples.filter(({ value }) => !value.nodes && !value.event);
  expect(configs.length).toBeGreaterThan(6);
  for (const document of configs) {
    const value = document.value.kind ? { agents: [document.value] } : document.value;
    expect(Object.keys(checkConfig({ ...document, value }))).toEqual(expect.arrayContaining(Object.keys(value)));
  }
});

test("the DAG, the steps, the script, the playbook and the Markdown agent run", async () => {
  const model = await mockModel(({ first }) =>
    first.includes("List the changed files") ? '{"files": ["a.js"], "count": 1}' : `Re: ${first}`,
  );
  const home = writeFiles(tempDir(), { "agents/migrations.md": page("agent-types").blocks("md")[0] });
  const workdir = gitRepo({
    "src/parse.ts": "the parser's text",
    "review.yaml": page("steps").blocks("yaml")[0],
    "thin-tests.js": page("scripts").blocks("js")[0],
  });
  const s = await flowHost(model.config, { home, workdir });
  const resultOf = async (name, params) => {
    const run = await s.runNamed(name, params);
    return run.error ?? run.result;
  };

  const dag = await s.call("tools.run_subagent_dag", {
    ...JSON.parse(page("delegating").blocks("json")[0]),
    background: false,
  });
  expect(dag.terminal_outputs[0].text).toMatch(/Rank these:.*the parser's text.*tests miss/s);
  expect(await resultOf("review.yaml")).toMatch(/Rank these findings: .*Review these files.*a\.js/s);
  expect(await resultOf("thin-tests.js", { args: { files: ["cart.test.js"] } })).toEqual({
    "cart.test.js": expect.stringMatching(/Check this against.*Which tests in cart\.test\.js/s),
  });

  const [[, , playbook, , variable]] = commandsIn(page("playbooks").blocks("sh")[0]);
  const run_id = await s.start(join(ROOT, playbook), { args: Object.fromEntries([variable.split("=")]) });
  await expect.poll(async () => (await s.call("approval.pending")).questions).toHaveLength(1);
  const [{ request_id }] = (await s.call("approval.pending")).questions;
  await s.call("clarify.respond", { request_id, answer: "yes" });
  expect((await s.waitFor(run_id)).result).toMatch(/Write release notes.*since v1\.2/s);

  await s.spawn("migrations", "Look", { wait: true });
  expect(model.requests.at(-1).system).toContain("You review migrations.");
  expect(model.requests.at(-1).tools.sort()).toEqual(["git_read", "grep", "read_file"]);

  await s.spawn("general", "scanned", { node_id: "scan", wait: true });
  const plan = await s.dag(
    parse(
      page("verdicts")
        .blocks("yaml")
        .find((text) => text.startsWith("nodes:")),
    ).nodes,
  );
  expect(plan.terminal_outputs[0].text).toMatch(/Sum up: .*scanned/s);
});

test("the flow runs in the project that its page names", async () => {
  const model = await mockModel(() => '{"supports_claim": true, "reason": "It fits."}');
  const s = await flowHost(model.config, { workdir: claimProject() });
  await s.trust();
  const run = await s.run(page("flows").blocks("yaml")[0], { args: { claim: "claims/1042/claim.json" } });
  expect(run.error ?? run.result).toMatchObject({ claim: 1042, decision: "pay" });
});

test("the client and the embedding examples run as programs", async () => {
  const project = gitRepo();
  mkdirSync(join(project, "node_modules"));
  symlinkSync(ROOT, join(project, "node_modules", "rookery"));
  const run = async (source, ROOKERY_HOME) => {
    const options = { cwd: project, env: { ...process.env, ROOKERY_HOME } };
    return (await promisify(execFile)(process.execPath, ["--input-type=module", "-e", source], options)).stdout;
  };
  const [client, embedding] = page("rpc").blocks("js");
  const { home } = await startHost({}, { listen: { port: 0 } });
  const [events, output] = await Promise.all([run(client, home), run(embedding, tempDir())]);
  expect(events).toContain("message.start");
  expect(events).toContain("Largest files");
  expect(output).toBe("HI\n");
});
