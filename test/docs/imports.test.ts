import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

const script = join(import.meta.dirname, "../../scripts/check-imports.ts");

test("the import check names each import that runs the wrong way, and no other", () => {
  const root = mkdtempSync(join(tmpdir(), "rookery-imports-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const wrong = {
    "protocol/a.ts": 'export * from "../records/a.ts";',
    "src/lib/a.ts": 'import "../config/a.ts";',
    "src/core/a.ts": 'import type { A } from "../features/oncall/index.ts";',
    "src/runs/a.ts": 'await import(\n  "../tools/a.ts"\n);',
    "src/server/a.ts": 'import {\n  a,\n} from "../features/oncall/index.ts";',
    "src/features/schedules/a.ts": 'import { a } from "../oncall/campaigns.ts";',
    "src/features/oncall/a.ts": 'import { a } from "./commands.ts";',
    "src/features/oncall/commands.ts": 'import { a } from "./campaigns.ts";',
    "src/cli/a.ts": 'import { a } from "../core/a.ts";',
    "src/unknown/a.ts": 'import { a } from "../lib/a.ts";',
  };
  const right = {
    "src/host.ts": 'import { oncall } from "./features/oncall/index.ts";',
    "src/features/cluster/a.ts": 'import { a } from "../workspaces/a.ts";',
    "src/cli/program.ts": 'import { a } from "../features/oncall/commands.ts";',
  };
  for (const [file, text] of Object.entries({ ...wrong, ...right })) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text);
  }
  const { status, stderr } = spawnSync(process.execPath, [script, root], { encoding: "utf8" });
  expect(stderr.match(/^\S+(?= imports )/gm)?.sort()).toEqual(Object.keys(wrong).sort());
  expect(status).toBe(1);
});
