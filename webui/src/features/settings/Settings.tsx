import type { Result } from "../../../../protocol/methods.ts";
import { tell } from "../../lib/actions.ts";
import { call } from "../../lib/connection.ts";
import { useQuery } from "../../lib/query.ts";
import { Field, Form } from "../../ui/Dialog.tsx";
import { Page, Section } from "../../ui/Page.tsx";
import { Loaded } from "../../ui/States.tsx";

const ROLES: Record<string, [label: string, about: string]> = {
  default: ["Default model", "For the host and for built-in agents that name none."],
  judge: ["Judge model", "Gives verdicts on finished work."],
  workflow: ["Workflow model", "For the workers of workflows."],
  research: ["Research model", "For research tasks."],
};

async function save({ default_agent, ...models }: Record<string, string>): Promise<void> {
  const given = Object.entries(models).map(([role, model]) => [role, model.trim() || null]);
  await call("settings.save", { default_agent: default_agent || null, models: Object.fromEntries(given) });
  tell("Saved. It holds from each session's next turn on.");
}

function SettingsForm({ path, default_agent, agents, models }: Result<"settings.get">) {
  const known = useQuery("models.list", {}).data?.models;
  const about = (
    <>
      Saved in <code>{path}</code>. A trusted project's own config comes first.
    </>
  );
  return (
    <Section title="Agent and models" about={about}>
      <div className="card">
        <Form submit="Save" onSubmit={save}>
          <Field label="Default agent" hint="Holds the main conversation.">
            <select name="default_agent" defaultValue={default_agent ?? ""}>
              <option value="">Automatic</option>
              {agents.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </Field>
          {models.map(({ role, model, problem }) => (
            <Field
              key={role}
              label={ROLES[role]?.[0] ?? role}
              hint={problem ? <span className="waiting">{problem}</span> : ROLES[role]?.[1]}
            >
              <input
                name={role}
                list="models"
                defaultValue={model ?? ""}
                placeholder="provider/model"
                spellCheck={false}
              />
            </Field>
          ))}
          <datalist id="models">
            {known?.map(({ id }) => (
              <option key={id} value={id} />
            ))}
          </datalist>
        </Form>
      </div>
    </Section>
  );
}

export function Settings() {
  return (
    <Page>
      <Loaded query={useQuery("settings.get", {})}>{(settings) => <SettingsForm {...settings} />}</Loaded>
    </Page>
  );
}
