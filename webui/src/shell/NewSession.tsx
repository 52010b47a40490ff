import type { Mode } from "../../../protocol/enums.ts";
import { call } from "../lib/connection.ts";
import { useQuery } from "../lib/query.ts";
import { navigate, useRoute } from "../lib/route.ts";
import { Dialog, Field, Form } from "../ui/Dialog.tsx";
import { ModeOptions } from "../ui/ModeOptions.tsx";
import { dialog } from "./layout.ts";

async function create({ workdir = "", permissions, title }: Record<string, string>): Promise<void> {
  // The host would take any other path from wherever it happens to run.
  if (!workdir.trim().startsWith("/")) throw new Error("Give the directory's full path, starting with /.");
  const { session_id } = await call("session.create", {
    workdir: workdir.trim(),
    permissions: permissions as Mode,
    title: title || undefined,
  });
  dialog.set(undefined);
  navigate({ sessionId: session_id });
}

export function NewSession() {
  const { sessionId, directory } = useRoute();
  const { data } = useQuery("session.list", { limit: 100 });
  if (!data) return null;
  const usual = directory ?? (data.sessions.find(({ id }) => id === sessionId) ?? data.sessions[0])?.workdir;
  return (
    <Dialog title="New session" onClose={() => dialog.set(undefined)}>
      <Form submit="Start" onSubmit={create}>
        <Field label="Directory">
          <input
            name="workdir"
            list="directories"
            required
            defaultValue={usual}
            placeholder="/path/to/project"
            spellCheck={false}
          />
        </Field>
        <datalist id="directories">
          {[...new Set(data.sessions.map(({ workdir }) => workdir))].map((workdir) => (
            <option key={workdir} value={workdir} />
          ))}
        </datalist>
        <Field label="Permissions" hint="No sub-agent gets more than its session has.">
          <select name="permissions" defaultValue="ask">
            <ModeOptions />
          </select>
        </Field>
        <Field label="Title">
          <input name="title" maxLength={200} placeholder="Optional" />
        </Field>
      </Form>
    </Dialog>
  );
}
