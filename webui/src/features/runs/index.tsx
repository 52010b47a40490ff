import "./runs.css";
import { Workflow } from "lucide-react";
import type { Feature, SessionViewProps } from "../../lib/features.ts";
import { RunCard, SpawnCard } from "./cards.tsx";
import { RunList } from "./RunList.tsx";
import { RunScreen } from "./RunScreen.tsx";

function Runs({ sessionId, path: [runId, tab = "graph", picked] }: SessionViewProps) {
  return runId ? (
    <RunScreen key={runId} sessionId={sessionId} runId={runId} tab={tab} picked={picked} />
  ) : (
    <RunList sessionId={sessionId} />
  );
}

export const feature: Feature = {
  sessionViews: [{ id: "runs", title: "Runs", icon: Workflow, order: 10, component: Runs }],
  toolCards: { spawn: SpawnCard, run_subagent_dag: RunCard },
};
