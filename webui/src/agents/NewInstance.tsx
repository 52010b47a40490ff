import type { Mode } from "../../../protocol/enums.ts";
import { call } from "../lib/connection.ts";
import { useQuery } from "../lib/query.ts";
import { navigate, withInstance } from "../lib/route.ts";
import { Dialog, Field, Form } from "../ui/Dialog.tsx";
import { ModeOptions } from "../ui/ModeOptions.tsx";
import { Loaded } from "../ui/States.tsx";

export function NewInstance({ sessionId, onClose }: { sessionId: string; onClose(): void }) {
  const roster = useQuery("subagents.list", { session_key: sessionId });
  async function create({ agent = "", handle, permissions, isolated, from }: Record<string, string>) {
    const { instance } = await call("subagents.instance.create", {
      session_key: sessionId,
      agent,
      handle: handle?.trim() || undefined,
      permissions: (permissions as Mode) || undefined,
      isolation: isolated ? "worktree" : undefined,
      from: from?.trim() || undefined,
    });
    navigate(withInstance(instance));
  }
  return (
    <Dialog title="New instance" onClose={onClose}>
      <Loaded query={roster}>
        {({ rows }) => (
          <Form submit="Create" onSubmit={create}>
            <Field label="Agent" hint="Only agents that keep a conversation are listed.">
              <select name="agent" required>
                {rows
                  .filter((row) => row.enabled && row.stateful)
                  .map(({ name, probe_status }) => (
                    <option key={name} value={name} disabled={probe_status === "missing"}>
                      {name}
                      {(probe_status === "missing" || probe_status === "attention") && " (not ready)"}
                    </option>
                  ))}
              </select>
            </Field>
            <Field label="Handle">
              <input name="handle" placeholder="Optional, such as review" spellCheck={false} />
            </Field>
            <Field label="Permissions">
              <select name="permissions">
                <option value="">The same as the session</option>
                <ModeOptions />
              </select>
            </Field>
            <label className="line">
              <input type="checkbox" name="isolated" /> Work in a worktree of its own
            </label>
            <Field label="Start from" hint="A branch, tag or commit. Giving one implies a worktree.">
              <input name="from" placeholder="Your files as they are now" spellCheck={false} />
            </Field>
          </Form>
        )}
      </Loaded>
    </Dialog>
  );
}
