import { Plus, Radar } from "lucide-react";
import { needsFixing } from "../../../protocol/enums.ts";
import type { RosterRow } from "../../../protocol/views.ts";
import { Fix, presetIn } from "../agents/Fix.tsx";
import { call } from "../lib/connection.ts";
import { lastPart } from "../lib/format.ts";
import { useQuery } from "../lib/query.ts";
import { href, navigate } from "../lib/route.ts";
import { Button } from "../ui/Button.tsx";
import { Page, Section } from "../ui/Page.tsx";
import { Loaded } from "../ui/States.tsx";
import { Status } from "../ui/Status.tsx";
import { dialog } from "./layout.ts";

const SURVEYS = [
  ["overview", "Overview"],
  ["changes", "Changed files"],
  ["todos", "TODOs"],
  ["largest", "Largest files"],
] as const;

async function survey(directory: string, existing: string | undefined): Promise<void> {
  const title = `Survey of ${lastPart(directory)}`;
  const sessionId = existing ?? (await call("session.create", { workdir: directory, title })).session_id;
  // A node's id is used once in a session.
  const earlier = (await call("workflow.list", { session_key: sessionId })).runs.length;
  const nodes = SURVEYS.map(([id, label]) => ({
    id: earlier ? `${id}-${earlier + 1}` : id,
    subagent: "surveyor",
    node_summary: label,
    prompt_template: label,
  }));
  const { run_id } = await call("tools.run_subagent_dag", {
    session_key: sessionId,
    task_summary: title,
    nodes,
    permissions: "read-only",
  });
  navigate({ sessionId, view: "runs", path: [run_id, "result"] });
}

function Found({ rows }: { rows: RosterRow[] }) {
  const found = rows.filter((row) => row.enabled && !needsFixing(row));
  const offers = new Set(
    rows
      .filter(needsFixing)
      .map((row) => row.probe_detail)
      .filter(presetIn),
  );
  const main = rows.find((row) => row.default);
  return (
    <>
      <Section title="Agents found" actions={<a href={href({ view: "agents" })}>See the roster</a>}>
        <ul className="card list">
          {found.map((row) => (
            <li key={row.name} className="line">
              <Status status={row.probe_status} markOnly />
              <b>{row.name}</b>
              {row.default && <span className="tag">host</span>}
              <span className="clip grow muted">{row.description}</span>
            </li>
          ))}
        </ul>
        {[...offers].map((detail) => (
          <Fix key={detail} detail={detail} />
        ))}
      </Section>
      {!main && (
        <Section
          title="Connect a model or an agent"
          about="The main conversation needs one. Slash commands and the surveyor don't."
        >
          <ul className="card list">
            <li>
              <b>With an API key.</b> Set <code>ANTHROPIC_API_KEY</code>, <code>OPENAI_API_KEY</code>,{" "}
              <code>GEMINI_API_KEY</code> or <code>OPENROUTER_API_KEY</code> in your shell, then run{" "}
              <code>rookery restart</code>, or stop <code>npm start</code> and run it again.
            </li>
            <li>
              <p>
                <b>With an agent that you already use.</b> Those on your <code>PATH</code> show above. Choose the
                default one in <a href={href({ view: "settings" })}>Settings</a>.
              </p>
            </li>
          </ul>
        </Section>
      )}
    </>
  );
}

/** The first screen: of the panel, or with a `sessionId` of a session that has no messages yet. */
export function Welcome({ sessionId, directory }: { sessionId?: string; directory: string | undefined }) {
  const roster = useQuery("subagents.list", sessionId ? { session_key: sessionId } : { workdir: directory });
  const canSurvey = directory && roster.data?.rows.some((row) => row.name === "surveyor" && row.enabled);
  return (
    <Page>
      <div className="welcome">
        <h2>{directory ? lastPart(directory) : "Welcome to Rookery"}</h2>
        <p className="muted">
          Delegate work to any agent, watch it, correct it in mid-turn, and talk to it afterwards.
        </p>
        <div className="line wrap">
          {canSurvey && (
            <Button kind="primary" icon={Radar} action={() => survey(directory, sessionId)}>
              Survey this project
            </Button>
          )}
          {!sessionId && (
            <Button kind={canSurvey ? "plain" : "primary"} icon={Plus} onClick={() => dialog.set("new-session")}>
              Start a session
            </Button>
          )}
        </div>
        {canSurvey && (
          <small>
            The survey reads <code>{directory}</code> with no model, and changes nothing.
          </small>
        )}
      </div>
      <Loaded query={roster}>{({ rows }) => <Found rows={rows} />}</Loaded>
    </Page>
  );
}
