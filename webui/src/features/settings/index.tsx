import { Settings as Icon } from "lucide-react";
import type { Feature } from "../../lib/features.ts";
import { Settings } from "./Settings.tsx";

export const feature: Feature = {
  hostViews: [{ id: "settings", title: "Settings", icon: Icon, order: 90, component: Settings }],
};
