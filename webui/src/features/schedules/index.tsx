import { CalendarClock } from "lucide-react";
import { lazy } from "react";
import type { Feature } from "../../lib/features.ts";

const component = lazy(async () => ({ default: (await import("./Schedules.tsx")).Schedules }));

export const feature: Feature = {
  sessionViews: [{ id: "schedules", title: "Schedules", icon: CalendarClock, order: 61, component }],
};
