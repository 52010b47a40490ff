import { useState } from "react";
import type { Mode } from "../../../../protocol/enums.ts";
import type { Result } from "../../../../protocol/methods.ts";
import { tell } from "../../lib/actions.ts";
import { call } from "../../lib/connection.ts";
import { useQuery } from "../../lib/query.ts";
import { navigate } from "../../lib/route.ts";
import { useSession } from "../../shell/session.ts";
import { Button } from "../../ui/Button.tsx";
import { Code } from "../../ui/Code.tsx";
import { Field, Form } from "../../ui/Dialog.tsx";
import { ModeOptions } from "../../ui/ModeOptions.tsx";
import { Page, Section } from "../../ui/Page.tsx";
import { Loaded, Notice } from "../../ui/States.tsx";
import { ArgumentFields, argumentsFrom, type Schema } from "./Arguments.tsx";

export type Definition = Result<"workflow.definitions">["workflows"][number];

interface Props {
  sessionId: string;
  workflow: Definition;
}

const MAX_STEPS_SHOWN = 100;

function Untrusted({ path }: { path: string }) {
  const query = useQuery("trust.list", { workdir: useSession().cwd });
  return (
    <Loaded query={query}>
      {({ files }) =>
        files
          .filter((file) => file.path === path)
          .map(({ content, sha256 }) => (
            <div key={sha256} className="stack">
              <Notice tone="waiting">
                A project's workflow can run programs, so read it first. Your trust ends when the file changes.
              </Notice>
              <Code>{content}</Code>
              <div>
                <Button kind="primary" action={() => call("trust.accept", { files: [{ path, sha256 }] })}>
                  Trust this file
                </Button>
              </div>
            </div>
          ))
      }
    </Loaded>
  );
}

function Steps({ nodes }: Pick<Result<"workflow.validate">, "nodes">) {
  const more = nodes.length - MAX_STEPS_SHOWN;
  return (
    <Section title="Steps" about={more > 0 && `The first ${MAX_STEPS_SHOWN} of ${nodes.length}.`}>
      <ul className="card list">
        {nodes.slice(0, MAX_STEPS_SHOWN).map(({ id, label, agent, permissions, depends_on }) => (
          <li key={id} className="line">
            <b className="clip">{label ?? id}</b>
            <small className="clip grow">{depends_on.length > 0 && `after ${depends_on.join(", ")}`}</small>
            <span className="tag">{agent}</span>
            <span className={permissions === "read-only" ? "tag" : "tag waiting"}>{permissions}</span>
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function WorkflowPage({ sessionId, workflow }: Props) {
  const { name, path, description, trusted, error } = workflow;
  const schema = workflow.args_schema as Schema | undefined;
  const [permissions, setPermissions] = useState<Mode>();
  const naming = { session_key: sessionId, workflow: name, permissions };
  const preview = useQuery("workflow.validate", trusted && !error ? naming : undefined).data;
  const problems = error ? [error] : (preview?.errors ?? []);

  async function start(fields: Record<string, string>): Promise<void> {
    const given = { input: fields.input || undefined, args: argumentsFrom(schema, fields) };
    const budget = fields.tokens ? { tokens: Number(fields.tokens) } : undefined;
    const { run_id, notices } = await call("workflow.run", { ...naming, ...given, budget });
    const unseen = notices.filter((notice) => !preview?.notices.includes(notice));
    if (unseen.length) tell(unseen.join(" "));
    navigate({ sessionId, view: "runs", path: [run_id] });
  }

  return (
    <Page>
      <Section title={name} about={description}>
        <small className="workflow-path">{path}</small>
        {problems.map((problem) => (
          <Notice key={problem} tone="bad">
            <span className="verbatim">{problem}</span>
          </Notice>
        ))}
        {preview?.notices.map((notice) => (
          <Notice key={notice}>{notice}</Notice>
        ))}
        {!trusted && <Untrusted path={path} />}
        {trusted && !error && (
          <div className="card workflow-form">
            <Form submit="Start" onSubmit={start}>
              {schema && <ArgumentFields schema={schema} />}
              {schema?.additionalProperties !== false && (
                <Field label="Input">
                  <textarea name="input" rows={3} placeholder="Optional" />
                </Field>
              )}
              <div className="workflow-limits">
                <Field label="Permissions">
                  <select
                    value={permissions ?? ""}
                    onChange={({ target }) => setPermissions((target.value || undefined) as Mode | undefined)}
                  >
                    <option value="">As in this session</option>
                    <ModeOptions />
                  </select>
                </Field>
                <Field label="Token budget">
                  <input name="tokens" type="number" min={1} placeholder="Optional" />
                </Field>
              </div>
            </Form>
          </div>
        )}
      </Section>
      {preview && preview.nodes.length > 0 && <Steps nodes={preview.nodes} />}
    </Page>
  );
}
