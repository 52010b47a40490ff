import type { SessionEvent } from "../../../../protocol/events.ts";
import type { CampaignRow } from "../../../../protocol/methods/oncall/index.ts";
import { href, route } from "../../lib/route.ts";

export const campaignHref = (sessionId: string, ...path: string[]) =>
  href({ sessionId, view: "campaigns", path, instance: route.get().instance });

export const aboutCampaigns = ({ type, payload }: SessionEvent) =>
  type === "feature.updated" && payload.feature === "campaign";

export function BudgetBar({ budget: { used, total } }: Pick<CampaignRow, "budget">) {
  const share = Math.min(1, used / total);
  return (
    <span className="progress" aria-hidden>
      <i className={share < 0.8 ? "working" : share < 1 ? "waiting" : "bad"} style={{ width: `${share * 100}%` }} />
    </span>
  );
}
