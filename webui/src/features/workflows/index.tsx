import "./workflows.css";
import { Library } from "lucide-react";
import { lazy } from "react";
import type { Feature } from "../../lib/features.ts";
import { RunCard } from "../runs/cards.tsx";
import { Replan } from "./Replan.tsx";
import { Undecided } from "./Undecided.tsx";

const Workflows = lazy(async () => ({ default: (await import("./Workflows.tsx")).Workflows }));

export const feature: Feature = {
  sessionViews: [{ id: "workflows", title: "Workflows", icon: Library, order: 15, component: Workflows }],
  toolCards: { load_playbook: RunCard },
  runDetails: [Undecided],
  nodeDetails: [Replan],
};
