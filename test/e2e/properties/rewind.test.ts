import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { writeFiles } from "../../support/files.ts";
import { FUZZ_TIMEOUT, fuzz } from "../../support/fuzz.ts";
import { served } from "../../support/hosts.ts";
import { never } from "../../support/model.ts";
import { DEV, filesIn, obedient, project } from "../../support/rewind.ts";

const PATHS = ["a.txt", "b.txt", "d/c.txt"];
const KINDS = [
  "write",
  "write",
  "shell",
  "remove",
  "user",
  "user",
  "rewind",
  "rewind",
  "fork",
  "killTurn",
  "killRewind",
];
const steps = fc.array(fc.noBias(fc.tuple(fc.constantFrom(...KINDS), fc.constantFrom(...PATHS), fc.nat(1000))), {
  minLength: 10,
  maxLength: 14,
});

const promptsIn = ({ messages }) =>
  messages.flatMap(({ role, text }) => (role === "user" && /^#\d+/m.exec(text)?.[0]) || []);

/** After a kill, a new prompt follows a result with no reply between them. */
const endsInResult = ({ messages }) => messages.at(-1).role === "tool";

/** What should be so. It knows who wrote each file and when, which the host has to work out. */
class Expected {
  files = { "a.txt": "a0" };
  prompts = [];
  points = [];
  /** Each write, with the value before it. */
  log = [];

  mark(id) {
    this.points.push({ id, files: { ...this.files }, prompts: [...this.prompts], at: this.log.length });
  }

  set(path, text, by) {
    if (this.files[path] !== text) this.log.push({ path, by, old: this.files[path] });
    if (text === undefined) delete this.files[path];
    else this.files[path] = text;
  }

  /** A file that only the agent has written goes back. One that the user wrote last stays. */
  rewound(point, { undo, kept }, actual) {
    this.mark(undo);
    for (const path of PATHS) {
      const since = this.log.slice(point.at).filter((write) => write.path === path);
      // With no checkpoint at a killed turn's end, only a file's time tells who wrote it, and a later turn takes that away.
      const killed = since.findIndex(({ by }) => by === "killed");
      const isUnknowable = killed >= 0 && since.slice(killed + 1).some(({ by }) => by !== "rewind");
      if (isUnknowable && kept.some((each) => each.path === path)) expect(actual[path], path).toBe(this.files[path]);
      else if (since.every(({ by }) => by !== "user")) expect(actual[path], path).toBe(point.files[path]);
      else if (since.at(-1).by === "user" || kept.some((each) => each.path === path))
        expect(actual[path], path).toBe(this.files[path]);
      // The agent wrote over the user's text, and that comes back.
      else expect(actual[path], path).toBe(since[since.findLastIndex(({ by }) => by === "user") + 1].old);
      this.set(path, actual[path], "rewind");
    }
    this.prompts = [...point.prompts];
  }
}

test("turns, user edits, rewinds, forks and kills keep files and conversation in step", FUZZ_TIMEOUT, () =>
  fuzz(1, steps, async (list) => {
    let hang = false;
    const s = await project({
      start: served,
      respond: (request) =>
        hang && endsInResult(request) ? never() : obedient({ ...request, afterTool: endsInResult(request) }),
    });
    const expected = new Expected();
    const latest = () => s.model.requests.at(-1);

    async function turn(n, action, path, text) {
      const { task_id } = await s.send(DEV, `#${n} ${action}`);
      expected.mark(`${task_id}:before`);
      expected.prompts.push(`#${n}`);
      if (hang) {
        await expect.poll(() => endsInResult(latest()) && promptsIn(latest()).at(-1)).toBe(`#${n}`);
        await s.crash();
        await s.call("subagent.cancel_instance", DEV);
      } else expect((await s.wait({ task_id })).status).toBe("completed");
      expect(promptsIn(latest())).toEqual(expected.prompts);
      if (path) expected.set(path, text, hang ? "killed" : "agent");
      // A turn that was killed has no files at its end.
      if (!hang) expected.mark(`${task_id}:after`);
    }

    await turn(0, "write b.txt first", "b.txt", "first");
    for (const [i, [kind, path, number]] of list.entries()) {
      const [n, text] = [i + 1, `v${i}`];
      const point = expected.points[number % expected.points.length];
      hang = kind === "killTurn";
      if (kind === "write") await turn(n, `write ${path} ${text}`, path, text);
      else if (kind === "remove") await turn(n, `sh rm -f ${path}`, path, undefined);
      else if (kind === "shell" || hang) await turn(n, `sh mkdir -p d; printf ${text} > ${path}`, path, text);
      else if (kind === "user") {
        writeFiles(s.workdir, { [path]: `user${i}` });
        expected.set(path, `user${i}`, "user");
      } else if (kind === "rewind") expected.rewound(point, await s.rewind({ to: point.id }), filesIn(s.workdir));
      else if (kind === "killRewind") {
        const start = performance.now();
        const { kept } = await s.rewind({ to: point.id, dry_run: true });
        const cutOff = s.rewind({ to: point.id }).catch(() => {});
        // Anywhere from its preview to its end.
        await sleep((performance.now() - start) * (0.8 + number / 1000));
        await s.crash();
        await cutOff;
        const { id, when } = (await s.checkpoints()).at(-1);
        const isNew = when === "rewind" && !expected.points.some((each) => each.id === id);
        if (isNew) expected.rewound(point, { undo: id, kept }, filesIn(s.workdir));
      } else {
        const into = { agent: "dev", handle: `f${n}` };
        await s.fork(into, { at: point.id });
        const { worktree } = await s.say(into, `#${n} write fork.txt ${text}`);
        expect(filesIn(worktree.path)).toEqual({ ...point.files, "fork.txt": text });
        expect(promptsIn(latest())).toEqual([...point.prompts, `#${n}`]);
      }
      expect(filesIn(s.workdir)).toEqual(expected.files);
    }
    hang = false;
    await turn(99, "done");
    expect(s.model.refusals).toEqual([]);
    s.client.close();
    process.kill(s.pid());
  }),
);
