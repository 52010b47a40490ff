import { existsSync } from "node:fs";
import { join } from "node:path";
import { oneLine } from "../../../protocol/format/text.ts";
import type { Declaration, oncallMethods } from "../../../protocol/methods/oncall/index.ts";
import { redact } from "../../config/environment.ts";
import type { Handlers, Request } from "../../server/request.ts";
import { Campaigns, findTrial } from "./campaigns.ts";
import { grid } from "./declaration.ts";
import { machinesOf } from "./machines.ts";
import { readLog } from "./outputs.ts";
import { campaignRow, campaignView, reportText } from "./report.ts";
import { storeReport } from "./supervisor.ts";

const LOG_TAIL_BYTES = 64 * 1024;

function located(name: string, request: Request) {
  const session = request.sessionOf(name) ?? request.session;
  const campaigns = session.service(Campaigns);
  return { session, campaigns, campaign: campaigns.find(name), now: session.services.now() };
}

export const oncallHandlers: Handlers<keyof typeof oncallMethods> = {
  "oncall.machines": (_params, { host }) => ({ machines: machinesOf(host).list() }),
  "oncall.machine.add": (params, { host }) => ({ machine: machinesOf(host).add(params) }),
  "oncall.machine.remove"({ id }, { host }) {
    machinesOf(host).remove(id);
    return { removed: true };
  },
  async "oncall.machine.doctor"({ id }, { host }) {
    const machines = machinesOf(host);
    const chosen = id === undefined ? machines.list() : [machines.get(id)];
    return { machines: await Promise.all(chosen.map((machine) => machines.doctor(machine))) };
  },

  async "oncall.run"(params, { freshSession: session }) {
    const { session_id: _id, session_key: _key, name, machine, dir, budget_seconds, ...rest } = params;
    const plan: Declaration = {
      ...rest,
      campaign: name ?? "",
      objective: oneLine(params.command, 300),
      objective_kind: params.condition ? "condition" : params.goal ? "optimize" : "complete",
      connection: machine,
      remote_dir: dir,
      metric: params.metric ?? params.readings?.[0]?.name,
      budget_total: budget_seconds,
      budget_unit: "second",
      max_rounds: 1,
    };
    const campaign = await session.service(Campaigns).declare(plan, {}, grid(params.params ?? {}));
    return campaignView(campaign, session.services.now());
  },

  "oncall.list"(_params, request) {
    const all = request.sessionsInView.flatMap((session) => session.service(Campaigns).all);
    const rows = all.map((campaign) => campaignRow(campaign, request.host.services.now()));
    return { campaigns: rows.reverse().sort((a, b) => b.created_at - a.created_at) };
  },

  "oncall.status"(params, request) {
    const { campaign, now } = located(params.campaign, request);
    return campaignView(campaign, now, { series: true });
  },

  async "oncall.logs"(params, request) {
    const { session, campaigns, campaign } = located(params.campaign, request);
    const trial = findTrial(campaign, params.trial);
    const log = await readLog(campaigns.machines, campaign, trial, params.offset ?? -LOG_TAIL_BYTES);
    return { ...log, text: redact(log.text, session.setup.secrets) };
  },

  "oncall.stop"(params, request) {
    const { campaigns, campaign } = located(params.campaign, request);
    return campaigns.finish(campaign, { outcome: "stopped", reason: "The user stopped it." }, params.force);
  },

  "oncall.report"(params, request) {
    const { session, campaign, now } = located(params.campaign, request);
    const text = reportText(campaign, now);
    const path = campaign.endedAt === undefined ? undefined : join(session.recordDir(campaign.id), "result.md");
    if (path && !existsSync(path)) storeReport(session, campaign, text);
    return { status: campaignRow(campaign, now).status, text, path };
  },
};
