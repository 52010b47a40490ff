import { Bot } from "lucide-react";
import type { Feature } from "../../lib/features.ts";
import { Roster } from "./Roster.tsx";

export const feature: Feature = {
  hostViews: [{ id: "agents", title: "Agents", icon: Bot, order: 10, component: Roster }],
};
