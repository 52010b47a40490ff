import "./campaigns.css";
import { Activity } from "lucide-react";
import { lazy } from "react";
import type { Feature, SessionViewProps } from "../../lib/features.ts";
import { CampaignList, OpenCampaigns } from "./CampaignList.tsx";

const CampaignScreen = lazy(async () => ({ default: (await import("./CampaignScreen.tsx")).CampaignScreen }));

function Campaigns({ sessionId, path: [id, trial] }: SessionViewProps) {
  return id ? (
    <CampaignScreen key={id} sessionId={sessionId} id={id} picked={trial} />
  ) : (
    <CampaignList sessionId={sessionId} />
  );
}

export const feature: Feature = {
  sessionViews: [{ id: "campaigns", title: "Campaigns", icon: Activity, order: 60, component: Campaigns }],
  conversationCards: [OpenCampaigns],
};
