import { useQuery } from "../../lib/query.ts";
import { Field } from "../../ui/Dialog.tsx";
import { Loaded } from "../../ui/States.tsx";

interface Props {
  sessionId: string;
  initial?: string;
  except?: string;
}

/** The agents that can take up a conversation. */
export function AgentField({ sessionId, initial, except }: Props) {
  const roster = useQuery("subagents.list", { session_key: sessionId });
  return (
    <Loaded query={roster}>
      {({ rows }) => (
        <Field label="Agent">
          <select name="agent" required defaultValue={initial}>
            {rows
              .filter((row) => row.enabled && row.stateful && row.probe_status !== "missing" && row.name !== except)
              .map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
          </select>
        </Field>
      )}
    </Loaded>
  );
}
