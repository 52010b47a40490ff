import "./scripts.css";
import type { Feature } from "../../lib/features.ts";
import { WorkflowCard } from "./Card.tsx";
import { RunPhases } from "./Phases.tsx";

export const feature: Feature = {
  // A slash command's run has no model to tell its result, so its card does.
  toolCards: { workflow: WorkflowCard, "workflow.run": (props) => <WorkflowCard {...props} showsResult /> },
  runDetails: [RunPhases],
};
