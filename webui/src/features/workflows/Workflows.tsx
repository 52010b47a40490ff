import { Library } from "lucide-react";
import type { SessionViewProps } from "../../lib/features.ts";
import { useQuery } from "../../lib/query.ts";
import { href } from "../../lib/route.ts";
import { Page, Section } from "../../ui/Page.tsx";
import { Empty, Loaded } from "../../ui/States.tsx";
import { type Definition, WorkflowPage } from "./WorkflowPage.tsx";

/** Files change with no event to say so. */
const LOOK_AGAIN_MS = 5000;

const SCOPES = { project: "This project", home: "Yours", shipped: "Shipped with Rookery" };

function Row({ sessionId, workflow }: { sessionId: string; workflow: Definition }) {
  const { name, format, trusted, description, error } = workflow;
  return (
    <a className="card workflow-row" href={href({ sessionId, view: "workflows", path: [name] })}>
      <span className="line">
        <b className="clip grow">{name}</b>
        {format && <span className="tag">{format}</span>}
        {error && <span className="tag bad">broken</span>}
        {!trusted && <span className="tag waiting">not trusted</span>}
      </span>
      {description && <small>{description}</small>}
    </a>
  );
}

function Shelves({ sessionId, workflows }: { sessionId: string; workflows: Definition[] }) {
  return (
    <Page>
      {Object.entries(SCOPES).map(([scope, title]) => {
        const some = workflows.filter((each) => each.scope === scope);
        if (!some.length && scope !== "project") return null;
        return (
          <Section key={scope} title={title}>
            {some.map((workflow) => (
              <Row key={workflow.name} sessionId={sessionId} workflow={workflow} />
            ))}
            {!some.length && (
              <p className="muted">
                Files in <code>.rookery/workflows/</code> show here.
              </p>
            )}
          </Section>
        );
      })}
    </Page>
  );
}

export function Workflows({ sessionId, path: [name] }: SessionViewProps) {
  const query = useQuery("workflow.definitions", { session_key: sessionId }, { everyMs: LOOK_AGAIN_MS });
  return (
    <Loaded query={query}>
      {({ workflows }) => {
        if (!name) return <Shelves sessionId={sessionId} workflows={workflows} />;
        const workflow = workflows.find((each) => each.name === name);
        if (workflow) return <WorkflowPage key={name} sessionId={sessionId} workflow={workflow} />;
        return <Empty icon={Library} title="There is no such workflow" />;
      }}
    </Loaded>
  );
}
