import { Bot } from "lucide-react";
import { lazy } from "react";
import type { Feature } from "../../lib/features.ts";

const Roster = lazy(async () => ({ default: (await import("./Roster.tsx")).Roster }));

export const feature: Feature = {
  hostViews: [{ id: "agents", title: "Agents", icon: Bot, order: 10, component: Roster }],
};
