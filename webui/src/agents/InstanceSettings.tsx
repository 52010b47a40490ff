import type { InstanceView } from "../../../protocol/views.ts";
import { act } from "../lib/actions.ts";
import { call } from "../lib/connection.ts";
import { useQuery } from "../lib/query.ts";
import { CopyButton } from "../ui/Code.tsx";
import { Field } from "../ui/Dialog.tsx";
import { Loaded } from "../ui/States.tsx";

const RECORD_ROWS = 500;

const addressIn = ({ sessionKey, agent, handle }: InstanceView) => ({ session_key: sessionKey, agent, handle });

interface MenuProps {
  label: string;
  unset: string;
  value: string | null;
  choices: { value: string; name?: string }[];
  onChange(value: string | undefined): Promise<unknown>;
}

function Menu({ label, unset, value, choices, onChange }: MenuProps) {
  const all = value && !choices.some((choice) => choice.value === value) ? [...choices, { value }] : choices;
  return (
    <Field label={label}>
      <select
        value={value ?? ""}
        disabled={!all.length}
        onChange={({ target: { value } }) => act(() => onChange(value || undefined))}
      >
        <option value="">{all.length ? unset : "None offered"}</option>
        {all.map(({ value, name }) => (
          <option key={value} value={value}>
            {name ?? value}
          </option>
        ))}
      </select>
    </Field>
  );
}

/** The menus come from the agent, which may have to be started to give them. */
export function InstanceMenus({ instance }: { instance: InstanceView }) {
  const address = addressIn(instance);
  const modes = useQuery("subagents.instance.set_mode", address);
  const models = useQuery("subagents.instance.set_model", modes.data && address);
  return (
    <Loaded query={modes}>
      {({ mode, inherited, availableModes }) => (
        <div className="menus">
          <Menu
            label="Mode"
            unset={inherited ? `The session's (${inherited})` : "The agent's choice"}
            value={mode}
            choices={availableModes.map(({ id, name }) => ({ value: id, name }))}
            onChange={(mode) => call("subagents.instance.set_mode", { ...address, mode, clear: !mode })}
          />
          <Loaded query={models}>
            {({ model, availableModels }) => (
              <Menu
                label="Model"
                unset="The agent's choice"
                value={model}
                choices={availableModels}
                onChange={(model) => call("subagents.instance.set_model", { ...address, model, clear: !model })}
              />
            )}
          </Loaded>
          <small>Both hold from the next turn on. Neither changes its permissions.</small>
        </div>
      )}
    </Loaded>
  );
}

export function InstanceRecords({ instance }: { instance: InstanceView }) {
  const history = useQuery(
    "subagents.instance.history",
    { ...addressIn(instance), limit: RECORD_ROWS },
    {
      sessionId: instance.sessionKey,
      on: ({ type, payload }) => type === "task.ended" && payload.task_id === instance.taskId,
    },
  );
  return (
    <Loaded query={history}>
      {({ turns }) => {
        const paths = new Set(turns.flatMap((row) => row.prompt_path ?? row.out_path ?? []));
        return paths.size ? (
          <ul className="records">
            {[...paths].map((path) => (
              <li key={path} className="line">
                <code className="clip grow" title={path}>
                  {path.split("/").slice(-2).join("/")}
                </code>
                <CopyButton text={path} label="Copy its full path" />
              </li>
            ))}
          </ul>
        ) : (
          <p className="muted">Each turn's prompt and result will be kept as files.</p>
        );
      }}
    </Loaded>
  );
}
