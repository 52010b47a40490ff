import { Settings as Icon } from "lucide-react";
import { lazy } from "react";
import type { Feature } from "../../lib/features.ts";

const Settings = lazy(async () => ({ default: (await import("./Settings.tsx")).Settings }));

export const feature: Feature = {
  hostViews: [{ id: "settings", title: "Settings", icon: Icon, order: 90, component: Settings }],
};
