import {
  closeSync,
  existsSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readFileSync,
  statSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import * as z from "zod";
import { optionalBoolean, string } from "../../../protocol/common.ts";
import type { ToolOutput, Turn } from "../../core/session/backend.ts";
import { inWorkdir, isGuarded } from "../../core/session/paths.ts";
import type { RunningTurn } from "../../core/turn/turn.ts";
import { unifiedDiff } from "../../lib/diff.ts";
import { isInside, realPath } from "../../lib/files.ts";
import { workspaceTool } from "../tool.ts";
import { FileView } from "./file-view.ts";

const MAX_EDIT_BYTES = 16 * 1024 * 1024;

function writablePath(turn: Turn, path: string): string {
  const real = realPath(resolve(turn.workdir, path));
  if (!inWorkdir(turn.fileScope, real)) throw new Error(`${path} is outside the working directory (${turn.workdir}).`);
  const { writable } = turn.options;
  if (writable && !writable.some((own) => isInside(realPath(resolve(turn.workdir, own)), real)))
    throw new Error(`${path} is not yours to change. You may write only: ${writable.join(", ")}.`);
  return real;
}

function contentOf(file: string, path: string): string | undefined {
  if (!existsSync(file)) return undefined;
  const stat = statSync(file);
  if (!stat.isFile() || stat.size > MAX_EDIT_BYTES) throw new Error(`${path} is not a file of at most 16 MiB.`);
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(file));
  } catch {
    throw new Error(`${path} is not UTF-8 text, and changing it here would damage it.`);
  }
}

/** In place, so that the mode, the owner and hard links stay. If the disk is full, so does the old content. */
function overwrite(file: string, before: string, after: string): void {
  const descriptor = openSync(file, "r+");
  const put = (content: string) => {
    const bytes = Buffer.from(content);
    for (let at = 0; at < bytes.length; ) at += writeSync(descriptor, bytes, at, bytes.length - at, at);
    ftruncateSync(descriptor, bytes.length);
  };
  try {
    put(after);
  } catch (error) {
    put(before);
    throw error;
  } finally {
    closeSync(descriptor);
  }
}

async function change(
  turn: RunningTurn,
  path: string,
  rewrite: (view: FileView, exists: boolean) => string,
): Promise<ToolOutput> {
  const file = writablePath(turn, path);
  const name = relative(turn.workdir, file);
  const before = contentOf(file, path);
  turn.session.secrets.addFile(file, resolve(turn.workdir, path));
  const after = rewrite(new FileView(before ?? "", turn.session.secrets.values), before !== undefined);
  const diff = unifiedDiff(name, before ?? "", after);
  const description = `${before === undefined ? "Create" : "Change"} ${name}`;
  const decision = await turn.authorize({
    kind: "edit",
    subject: name,
    description,
    diff,
    guarded: isGuarded(turn.fileScope, path),
  });
  if (!decision.allowed) return { ok: false, text: decision.reason };
  // An approval can take minutes, and was for that diff alone.
  if (writablePath(turn, path) !== file || contentOf(file, path) !== before) {
    return { ok: false, text: `${name} was changed by someone else meanwhile. Read it again.` };
  }
  mkdirSync(dirname(file), { recursive: true });
  if (before === undefined) writeFileSync(file, after);
  else overwrite(file, before, after);
  return { ok: true, text: `${before === undefined ? "Created" : "Changed"} ${name}.`, diff, changed: [file] };
}

const write_file = workspaceTool({
  description: "Create a file, or replace all of one. For a part of a file, use edit_file.",
  params: z.object({ path: string, content: string }),
  needs: "ask",
  run: ({ path, content }, turn) => change(turn, path, (view) => view.rewrite(content)),
});

const edit_file = workspaceTool({
  description: "Replace exact text in a file. `old_text` must occur once, unless `replace_all` is set.",
  params: z.object({ path: string, old_text: string.min(1), new_text: string, replace_all: optionalBoolean }),
  needs: "ask",
  run: ({ path, old_text, new_text, replace_all }, turn) =>
    change(turn, path, (view, exists) => {
      if (!exists) throw new Error(`There is no file ${path}.`);
      const matches = view.find(old_text);
      if (!matches.length) throw new Error(`old_text is not in ${path}. Read the file and copy the text exactly.`);
      if (matches.length > 1 && !replace_all)
        throw new Error(`old_text occurs ${matches.length} times in ${path}. Give more of it.`);
      return view.replace(matches, new_text);
    }),
});

const write_artifact = workspaceTool({
  description: "Save bulky notes in your own record, outside the project. Returns the path, to cite in your answer.",
  params: z.object({ name: string.regex(/^\w[\w.-]{0,99}$/, "use letters, digits, _, . and -"), content: string }),
  needs: "read-only",
  async run({ name, content }, turn) {
    const path = join(turn.recordDir, "artifacts", name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, turn.redact(content));
    return path;
  },
});

export const writingTools = { write_file, edit_file, write_artifact };
