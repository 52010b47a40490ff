import { useState } from "react";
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

function SettingsForm({ path, default_agent, agents, models }: Result<"settings.get">) {
  const known = useQuery("models.list", {}).data?.models;
  // Only these are sent, so that a change made in the file meanwhile stays.
  const [edits, setEdits] = useState<Record<string, string>>({});
  const field = (name: string, saved: string | null) => ({
    name,
    value: edits[name] ?? saved ?? "",
    onChange: ({ target }: { target: { value: string } }) => setEdits({ ...edits, [name]: target.value }),
  });
  async function save(): Promise<void> {
    const changed = Object.entries(edits).map(([name, value]) => [name, value.trim() || null] as const);
    const { default_agent, ...models } = Object.fromEntries(changed);
    await call("settings.save", { default_agent, models });
    setEdits({});
    tell("Saved. It holds from each session's next turn on.");
  }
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
            <select {...field("default_agent", default_agent)}>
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
              <input {...field(role, model)} list="models" placeholder="provider/model" spellCheck={false} />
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
