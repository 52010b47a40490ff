import { GitBranch } from "lucide-react";
import { lazy } from "react";
import type { Feature } from "../../lib/features.ts";
import { WorktreeOfTask } from "./links.tsx";

const Worktrees = lazy(async () => ({ default: (await import("./Worktrees.tsx")).Worktrees }));

export const feature: Feature = {
  sessionViews: [{ id: "changes", title: "Changes", icon: GitBranch, order: 20, component: Worktrees }],
  nodeDetails: [({ sessionId, node }) => <WorktreeOfTask sessionId={sessionId} taskId={node.task_id} />],
  instanceDetails: [({ sessionId, instance }) => <WorktreeOfTask sessionId={sessionId} taskId={instance.taskId} />],
};
