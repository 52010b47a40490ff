import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { inject } from "vitest";
import { gitRepo, tempDir } from "../../support/files.ts";
import { listen } from "../../support/model.ts";
import { toolUser } from "../../support/tool-user.ts";

/** The clean PATH, with the programs that the sandbox and these tests need. */
export function sandboxPath() {
  const bin = tempDir();
  for (const [name, path] of Object.entries(inject("sandboxPrograms"))) symlinkSync(path, join(bin, name));
  return `${bin}:${process.env.PATH}`;
}

/** A builtin agent in a repository, whose user has a home with a private file. */
export async function sandboxed(mode, { config = {}, workdir = gitRepo(), home = {}, path = [], env = {} } = {}) {
  const HOME = tempDir({ "private.txt": "the user's diary", ...home });
  const PATH = [...path.map((each) => join(HOME, each)), sandboxPath()].join(":");
  const s = await toolUser({ workdir, session: { permissions: mode }, env: { HOME, PATH, ...env } }, config);
  return {
    ...s,
    HOME,
    shell: (command, more) => s.use("shell", { command, ...more }),
    /** Runs a command that must ask, and gives the card with the result. */
    async asked(command, more, choice = "allow") {
      const task = await s.start("shell", { command, ...more });
      const card = await s.answer(choice);
      return { card, output: (await s.wait(task)).output };
    },
  };
}

/** A server outside the sandbox. `get` goes to it through the sandbox's proxy, as it would to any other host. */
export async function outsideServer() {
  const hits = [];
  const url = await listen((request, response) => {
    hits.push(request.url);
    response.end("served");
  });
  return { hits, url, host: new URL(url).host, get: `curl -sS --noproxy '' ${url}/` };
}
