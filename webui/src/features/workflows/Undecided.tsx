import { Notice } from "../../ui/States.tsx";
import { useWaiting } from "../../waiting/waiting.tsx";
import { runHref } from "../runs/shared.tsx";

const MAX_LINKED = 5;

/** Points to the nodes that hold a run up, which a large graph would hide. */
export function Undecided({ sessionId, runId }: { sessionId: string; runId: string }) {
  const { decisions = [] } = useWaiting().query.data ?? {};
  const nodes = decisions.flatMap(({ node }) => (node?.run_id === runId ? node.id : []));
  if (!nodes.length) return null;
  return (
    <Notice tone="waiting">
      <span className="line wrap">
        Waiting for your decision:
        {nodes.slice(0, MAX_LINKED).map((node_id) => (
          <a key={node_id} href={runHref(sessionId, runId, "graph", node_id)}>
            {node_id}
          </a>
        ))}
        {nodes.length > MAX_LINKED && `and ${nodes.length - MAX_LINKED} more`}
      </span>
    </Notice>
  );
}
