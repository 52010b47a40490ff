import { tempDir } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { calls, mockModel } from "../../support/model.ts";

export const md = (head, body = "Do the work.") => `---\n${head}\n---\n${body}\n`;

/** A trusted project. In `run`, the model makes the given calls, one a step, and `results` has what each gave. */
export async function project(files, { user = {}, config = {}, workdir = tempDir(files), trust = true } = {}) {
  const script = [];
  const model = await mockModel(() => (script.length ? calls(script.shift()) : "done"));
  const options = { workdir, env: { HOME: tempDir(user) }, session: { permissions: "full" } };
  const api = await embedded({ ...model.config, ...config }, options);
  if (trust) await api.call("trust.accept", await api.call("trust.list", { workdir }));
  async function run(agent, ...steps) {
    const from = model.requests.length;
    script.push(...steps);
    const report = await api.spawn(agent, "go", { wait: true });
    const [first, ...later] = model.requests.slice(from);
    return { ...first, ...report, later, results: later.map(({ last }) => last) };
  }
  const row = async (name) => (await api.call("subagents.list")).rows.find((each) => each.name === name);
  const say = async (text) => {
    await api.say(undefined, text);
    return model.requests.at(-1);
  };
  return { api, model, script, run, row, say, workdir };
}
