// Saved versions: `NAMESPACE/NAME@N` in the home's workflows folder. A version is never written twice.
import { mkdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { writeDurably } from "../../../records/home.ts";
import type { Session } from "../../core/session/session.ts";
import { EXTENSION, listFiles, loadFile, versionsOf } from "./library.ts";
import { planLoaded } from "./start.ts";

const SAVED_NAME = /^\w[\w-]{0,63}\/\w[\w-]{0,63}$/;

export async function saveWorkflow(session: Session, name: string, file: string) {
  if (!SAVED_NAME.test(name)) {
    throw new RookeryError(
      "invalid_params",
      `"${oneLine(name)}" is not NAMESPACE/NAME. Use letters, digits, _ and - in each part, and give no version.`,
    );
  }
  const source = resolve(session.state.workdir, file);
  const [extension] = EXTENSION.exec(source) ?? [];
  if (!extension)
    throw new RookeryError("invalid_params", `${file} is not a .yaml, .json or .js file, or a playbook.md.`);
  const next = () => {
    const version = (versionsOf(listFiles(session), name)[0]?.version ?? 0) + 1;
    return { version, path: session.services.home.file(`workflows/${name}@${version}${extension}`) };
  };
  const loaded = await loadFile(name, source);
  // Checked as it will stand, since the files that it names by a relative path don't go with it.
  const moved = { ...loaded, file: { ...loaded.file, path: next().path } };
  const { notices = [] } = await planLoaded({ session, access: {}, checkOnly: true, trail: [] }, moved, {});
  // Another save may have ended meanwhile.
  const { version, path } = next();
  mkdirSync(dirname(path), { recursive: true });
  writeDurably(path, loaded.file.text);
  const shadow = listFiles(session).find((each) => each.name === name);
  const hidden = shadow ? [`Without a version, "${name}" still means ${shadow.path}.`] : [];
  return { reference: `${name}@${version}`, version, path, notices: [...notices, ...hidden] };
}
