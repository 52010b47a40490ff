// Installs the commit that is checked out, as a user would, and uses it far from the checkout.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { findProgram } from "../../../src/agents/find-program.ts";
import { git, gitRepo, ROOT, tempDir } from "../../support/files.ts";

const scratch = mkdtempSync(join(tmpdir(), "rookery-install-"));
const clone = join(scratch, "clone");
const sources = { "a git URL": `git+file://${clone}` };

function run(command, args, options) {
  const { status, stdout, stderr, error } = spawnSync(command, args, { encoding: "utf8", ...options });
  if (status !== 0) throw new Error(`${command} ${args.join(" ")} exited with ${status}:\n${stderr}`, { cause: error });
  return { stdout, stderr };
}

const WARNING = /\(node:\d+\)|warning|deprecat/i;

/** The output of a command that must print no warning. */
function quietly(command, args, options) {
  const { stdout, stderr } = run(command, args, options);
  expect(stderr, `${command} ${args.join(" ")}`).not.toMatch(WARNING);
  return stdout;
}

/** On a connection of its own: each test's host has the port of the one before, whose kept-alive ones are dead. */
const request = (url) => new Promise((resolve, reject) => get(url, { agent: false }, resolve).on("error", reject));

function npm(cwd, ...args) {
  // What `npm run` tells its scripts about this project is not for another one.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_(registry|cache))|NODE_ENV)/.test(name),
  );
  const env = Object.fromEntries(inherited);
  return run("npm", [...args, "--no-audit", "--no-fund", "--engine-strict"], { cwd, env }).stdout;
}

beforeAll(() => {
  git(ROOT, "clone", "-q", ROOT, clone);
  npm(clone, "ci", "--ignore-scripts");
  sources["npm pack"] = join(clone, npm(clone, "pack").trim().split("\n").at(-1));
  // Nothing may lean on the checkout's build or packages.
  for (const folder of ["dist", "node_modules"]) rmSync(join(clone, folder), { recursive: true });
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const LIBRARY_USER = `import { createHost } from "rookery";
import { connect } from "rookery/client";
const host = await createHost({ home: process.env.HOME + "/embedded", listen: { port: 0 } });
const client = await connect({ home: process.env.HOME + "/embedded" });
console.log((await client.call("system.ping")).pong);
client.close();
await host.close();`;

const SCRIPT = `export const meta = { name: "two", description: "Two surveys" };
return await parallel(["largest files", "todos"].map((task) => () => agent(task, { agent: "surveyor" })));`;

test.each(["npm pack", "a git URL"])(
  "installed from %s, it does its main job and serves the panel, with no warning",
  async (source) => {
    const project = tempDir({ "package.json": { private: true }, "user.mjs": LIBRARY_USER, "two.js": SCRIPT });
    npm(project, "install", sources[source]);

    const bin = tempDir();
    symlinkSync(process.execPath, join(bin, "node"));
    symlinkSync(join(project, "node_modules", ".bin", "rookery"), join(bin, "rookery"));
    for (const tool of [
      "git",
      "sh",
      "bash",
      "cat",
      "date",
      "head",
      "mkdir",
      "mv",
      "ps",
      "rm",
      "setsid",
      "sleep",
      "tail",
      "wc",
    ])
      symlinkSync(findProgram(tool, process.env, "/"), join(bin, tool));
    const options = { cwd: gitRepo(), env: { HOME: tempDir(), PATH: bin } };
    const rookery = (...args) => quietly("rookery", args, options);
    onTestFinished(() => rookery("stop"));

    expect(rookery("spawn", "surveyor", "largest files", "--instance", "look")).toContain("src/api.js");
    rookery("restart");
    expect(rookery("send", "surveyor/look", "expand the first one")).toContain("export function parse");
    expect(rookery("workflow", "run", join(project, "two.js"))).toContain("reject empty text");
    const { workflows } = JSON.parse(rookery("workflow", "list", "--json"));
    expect(workflows).toContainEqual(expect.objectContaining({ name: "audit", format: "script" }));
    expect(rookery("oncall", "run", "--budget", "1m", "--", "echo", "watched")).toContain("1 of 1 trial succeeded.");

    const { origin } = new URL(rookery("url").trim());
    const page = await text(await request(origin));
    const script = await request(new URL(/<script[^>]* src="([^"]+)"/.exec(page)[1], origin));
    expect([script.statusCode, script.headers["content-type"]]).toEqual([200, expect.stringContaining("javascript")]);
    await text(script);

    expect(quietly("node", ["user.mjs"], { ...options, cwd: project })).toBe("true\n");
  },
);
