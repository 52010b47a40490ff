import { dirname, resolve } from "node:path";
import { RookeryError } from "../../../protocol/errors.ts";
import { needsTrust } from "../../config/trust.ts";
import type { Session } from "../../core/session/session.ts";
import { isInside, readUserFile, realPath } from "../../lib/files.ts";

export interface Referrer {
  /** The file that holds the reference, which a path is relative to. */
  path?: string;
  /** The user typed it. Anyone else's path must stay in the workdir, or beside the referring file. */
  isUser: boolean;
}

/** A file named by its path. One that counts by trust can't bring in a project file that lacks it. */
export function readReferred(session: Session, reference: string, referrer: Referrer): { path: string; text: string } {
  const { state, services } = session;
  const base = referrer.path ? dirname(referrer.path) : state.workdir;
  const path = resolve(base, reference);
  if (!referrer.isUser && ![base, state.workdir].some((folder) => isInside(realPath(folder), realPath(path)))) {
    throw new RookeryError("forbidden", `${reference} is outside the working directory.`);
  }
  const text = readUserFile(path);
  if (text === undefined) throw new RookeryError("not_found", `There is no file ${path}.`);
  const byTrust = referrer.path && services.trust.covers(referrer.path, readUserFile(referrer.path) ?? "");
  if (byTrust && needsTrust(state.workdir, path) && !services.trust.covers(path, text)) {
    throw new RookeryError("forbidden", `${path} is not trusted yet. Read it and run \`rookery trust\`.`);
  }
  return { path, text };
}
