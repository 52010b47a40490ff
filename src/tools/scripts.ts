import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { RookeryError } from "../../protocol/errors.ts";
import type { scriptTools } from "../../protocol/methods/scripts.ts";
import { packageFile } from "../../records/package-files.ts";
import { listModels } from "../agents/models.ts";
import { usableAgents } from "../core/session/services.ts";
import { requireApproval } from "../core/turn/caller.ts";
import { unifiedDiff } from "../lib/diff.ts";
import { readUserFile } from "../lib/files.ts";
import { listDefinitions } from "../runs/library/library.ts";
import { findRun } from "../views/reports.ts";
import type { ToolHandlers } from "./tool.ts";

const shipped = (name: string) => readFileSync(packageFile("workflows", name), "utf8");

export const scriptToolHandlers: ToolHandlers<keyof typeof scriptTools> = {
  async workflow_guide(_args, { session }) {
    const { config } = session.setup;
    return {
      guide: `${shipped("guide.md")}\n## The API\n\n\`\`\`ts\n${shipped("script.d.ts")}\`\`\`\n`,
      models: listModels(config, session.env).flatMap(({ id, ready, roles }) => (ready ? [{ id, roles }] : [])),
      agents: usableAgents(session.setup).map(({ name, description }) => ({ name, description })),
      workflows: (await listDefinitions(session)).flatMap((each) =>
        "format" in each ? [{ name: each.name, description: each.description, args: each.args_schema }] : [],
      ),
    };
  },

  async save_workflow({ run_id, name, scope, overwrite }, { session, caller }) {
    const { home, trust } = session.services;
    const run = findRun(session, run_id);
    const { text } = (await import("../runs/formats/script/plan.ts")).definitionOf(session, run);
    if (run.status !== "completed")
      throw new RookeryError("invalid_params", `Run ${run.id} is ${run.status}. Only a script that worked is saved.`);
    const path = join(
      scope === "home" ? home.root : join(session.state.workdir, ".rookery"),
      "workflows",
      `${name}.js`,
    );
    const before = readUserFile(path);
    if (before !== undefined && before !== text && !overwrite)
      throw new RookeryError("invalid_params", `${path} exists. Pick another name, or set overwrite.`);
    // What is saved runs later by its name alone, so it is never a free edit.
    const action = { kind: "edit", subject: path, description: `Save the workflow "${name}"`, guarded: true } as const;
    await requireApproval(caller, { ...action, diff: unifiedDiff(path, before ?? "", text) });
    if (readUserFile(path) !== before)
      throw new RookeryError("invalid_params", `${path} changed while the user was asked, so nothing was saved.`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    if (scope === "project") trust.accept(trust.list(session.state.workdir).filter((file) => file.path === path));
    return { name, path };
  },
};
