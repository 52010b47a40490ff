import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { gitRepo, writeFiles } from "../../support/files.ts";
import { served } from "../../support/hosts.ts";
import { DEV, filesIn, project } from "../../support/rewind.ts";

const FILES = Object.fromEntries(Array.from({ length: 3000 }, (_, i) => [`d/${1000 + i}`, "good"]));

test.each([
  ["while its files are written aside", "new", "goodbad"],
  ["while its files are moved", "old", "good"],
])("a rewind that is killed %s is whole afterwards, and spares a later edit", async (_when, folder, text) => {
  const s = await project({ start: served, workdir: gitRepo(FILES) });
  await s.say(DEV, "sh for f in d/*; do printf bad >> $f; done");
  const cutOff = s.rewind().catch(() => {});
  const staging = () => readdirSync(s.workdir).find((name) => name.startsWith(".rookery-rewind")) ?? "none";
  while (!existsSync(join(s.workdir, staging(), folder))) await setImmediate();
  await s.crash(() => {
    expect(existsSync(join(s.workdir, staging(), folder))).toBe(true);
    writeFiles(s.workdir, { "d/3999": "mine" });
  });
  await cutOff;
  expect((await s.history(DEV))[0].undone).toBe(folder === "old" || undefined);
  expect(filesIn(s.workdir)).toEqual({
    ...Object.fromEntries(Object.keys(FILES).map((path) => [path, text])),
    "d/3999": "mine",
  });
});
