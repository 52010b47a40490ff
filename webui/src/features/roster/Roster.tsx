import { Stethoscope } from "lucide-react";
import { useState } from "react";
import { needsFixing } from "../../../../protocol/enums.ts";
import type { RosterRow } from "../../../../protocol/views.ts";
import { Fix, presetIn } from "../../agents/Fix.tsx";
import { call } from "../../lib/connection.ts";
import { lastPart } from "../../lib/format.ts";
import { useQuery } from "../../lib/query.ts";
import { Button } from "../../ui/Button.tsx";
import { Page, Section } from "../../ui/Page.tsx";
import { Loaded, Notice } from "../../ui/States.tsx";
import { Status } from "../../ui/Status.tsx";

function Agent({ row }: { row: RosterRow }) {
  const traits = [
    row.default && "host",
    row.kind,
    row.model,
    row.steerable && "steerable",
    !row.stateful && "stateless",
    !row.confined && "unconfined",
  ];
  return (
    <li className="stack">
      <div className="line wrap">
        <b>{row.name}</b>
        {traits.map(
          (trait) =>
            trait && (
              <span key={trait} className="tag">
                {trait}
              </span>
            ),
        )}
        <span className="grow" />
        <Status
          status={!row.enabled ? "disabled" : row.probe_status === "unknown" ? "not checked" : row.probe_status}
        />
      </div>
      {row.description && <p className="muted">{row.description}</p>}
    </li>
  );
}

function Agents({ rows }: { rows: RosterRow[] }) {
  const usable = rows.filter((row) => !needsFixing(row));
  const fixes = new Set(rows.filter(needsFixing).map((row) => row.probe_detail));
  const list = (some: RosterRow[]) => some.map((row) => <Agent key={row.name} row={row} />);
  return (
    <>
      <ul className="card list">{list(usable)}</ul>
      {[...fixes].map((fix) => (
        <ul key={fix} className="card list">
          <li>
            <Fix detail={fix} />
          </li>
          {list(rows.filter((row) => needsFixing(row) && row.probe_detail === fix))}
        </ul>
      ))}
    </>
  );
}

export function Roster() {
  const sessions = useQuery("session.list", { limit: 100 }).data?.sessions ?? [];
  const [sessionId, setSessionId] = useState("");
  const [checked, setChecked] = useState<{ sessionId: string; rows: RosterRow[] }>();
  const place = { session_key: sessionId || undefined };
  const roster = useQuery("subagents.list", place);
  const notices = useQuery("system.status", place).data?.notices;
  /** An agent that has been installed since the check is no longer what the check found. */
  function asChecked(row: RosterRow): RosterRow {
    const found = checked?.sessionId === sessionId && checked.rows.find(({ name }) => name === row.name);
    return found && !presetIn(found.probe_detail) ? found : row;
  }
  const actions = (
    <>
      <select aria-label="As seen from" value={sessionId} onChange={(event) => setSessionId(event.target.value)}>
        <option value="">Any project</option>
        {sessions
          .filter(({ workdir }, i) => sessions.findIndex((each) => each.workdir === workdir) === i)
          .map(({ id, workdir }) => (
            <option key={id} value={id}>
              {lastPart(workdir)}
            </option>
          ))}
      </select>
      <Button
        icon={Stethoscope}
        action={async () => setChecked({ sessionId, ...(await call("subagents.probe", place)) })}
      >
        Check all
      </Button>
    </>
  );
  return (
    <Page>
      <Section title="Roster" about="Checking starts each agent, to see whether it answers." actions={actions}>
        {notices?.map((notice) => (
          <Notice key={notice} tone="waiting">
            {notice}
          </Notice>
        ))}
        <Loaded query={roster}>{({ rows }) => <Agents rows={rows.map(asChecked)} />}</Loaded>
      </Section>
    </Page>
  );
}
