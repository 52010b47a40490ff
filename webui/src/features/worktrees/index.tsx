import { GitBranch } from "lucide-react";
import { lazy } from "react";
import type { Feature } from "../../lib/features.ts";
import { ChangesOf } from "./links.tsx";

const Changes = lazy(async () => ({ default: (await import("./Changes.tsx")).Changes }));

export const feature: Feature = {
  sessionViews: [{ id: "changes", title: "Changes", icon: GitBranch, order: 20, component: Changes }],
  runDetails: [({ sessionId, runId }) => <ChangesOf sessionId={sessionId} id={runId} />],
  nodeDetails: [({ sessionId, node }) => <ChangesOf sessionId={sessionId} id={node.task_id} />],
  instanceDetails: [({ sessionId, instance }) => <ChangesOf sessionId={sessionId} id={instance.taskId} />],
};
