import { ANY_POOL } from "../../../../protocol/enums.ts";
import { plural } from "../../../../protocol/format/text.ts";
import type { Result } from "../../../../protocol/methods.ts";
import { useQuery } from "../../lib/query.ts";
import { Code } from "../../ui/Code.tsx";
import { Page, Section } from "../../ui/Page.tsx";
import { Loaded, Notice } from "../../ui/States.tsx";
import { Status } from "../../ui/Status.tsx";

type Cluster = Result<"cluster.status">;

const REFRESH_MS = 1000;

function Worker({ worker }: { worker: Cluster["workers"][number] }) {
  return (
    <li className="stack">
      <div className="line wrap">
        <b className="clip">{worker.name}</b>
        <span className="tag">{worker.permissions} at most</span>
        <span className="grow" />
        <small>
          {worker.running} of {plural(worker.slots, "slot")}
        </small>
        <Status status={worker.status} />
      </div>
      <code className="clip muted" title={worker.workdir}>
        {worker.workdir}
      </code>
      <small className="muted">{worker.agents.join(", ")}</small>
    </li>
  );
}

function StartOne({ nats, pool = ANY_POOL }: { nats: string; pool?: string }) {
  return <Code>{`rookery worker --nats ${nats}${pool === ANY_POOL ? "" : ` --pool ${pool}`}`}</Code>;
}

function Pools({ nats, problem, pools, workers }: Cluster) {
  if (!nats) {
    return (
      <Section
        title="This host works alone"
        about="To run tasks on other machines, name a NATS server in the home's config.json, and restart the host."
      >
        <Code>{'"cluster": { "nats": "nats://HOST:4222" }'}</Code>
      </Section>
    );
  }
  return (
    <>
      {problem && <Notice tone="bad">{problem}</Notice>}
      {!pools.length && !problem && (
        <Section title="No workers yet" about="Start one on each machine that is to take tasks.">
          <StartOne nats={nats} />
        </Section>
      )}
      {pools.map(({ name, running, waiting, problem: lacksWorkers }) => {
        const members = workers.filter(({ pool }) => pool === name);
        return (
          <Section
            key={name}
            title={name === ANY_POOL ? "Any pool" : name}
            about={`${running} running, ${waiting} waiting`}
          >
            {lacksWorkers && (
              <>
                <Notice tone="waiting">Its tasks wait until a worker joins. Start one:</Notice>
                <StartOne nats={nats} pool={name} />
              </>
            )}
            {members.length > 0 && (
              <ul className="card list">
                {members.map((worker) => (
                  <Worker key={worker.id} worker={worker} />
                ))}
              </ul>
            )}
          </Section>
        );
      })}
    </>
  );
}

export function Workers() {
  const query = useQuery("cluster.status", {}, { everyMs: REFRESH_MS });
  return (
    <Page>
      <Loaded query={query}>{(cluster) => <Pools {...cluster} />}</Loaded>
    </Page>
  );
}
