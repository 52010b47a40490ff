import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import type { oncallTools } from "../../../protocol/methods/oncall/index.ts";
import { redact } from "../../config/environment.ts";
import { requireApproval } from "../../core/turn/caller.ts";
import { callKey } from "../../tools/call-key.ts";
import type { ToolContext, ToolHandlers } from "../../tools/tool.ts";
import { Campaigns, findTrial } from "./campaigns.ts";
import { declarationText } from "./declaration.ts";
import { listOutputs, readLog, runAction } from "./outputs.ts";
import { campaignRow, campaignView, trialView } from "./report.ts";

const LOG_TAIL_BYTES = 8000;

/** A campaign that the caller may change. An approval is for one instance, and no other can use it. */
function own({ session, caller }: ToolContext, name: string) {
  const campaigns = session.service(Campaigns);
  const campaign = campaigns.find(name);
  const isOwner = caller.turn?.instance ? caller.turn.instance.key === campaign.instance : false;
  if (caller.agent && caller.agent.mode !== "full" && !isOwner) {
    const owner = campaign.instance ?? "the user";
    throw new RookeryError("forbidden", `Campaign "${campaign.plan.campaign}" is run by ${owner}.`);
  }
  return { campaigns, campaign };
}

export const oncallToolHandlers: ToolHandlers<keyof typeof oncallTools> = {
  async ops_declare(plan, { session, caller }) {
    const campaigns = session.service(Campaigns);
    campaigns.check(plan);
    await requireApproval(caller, {
      kind: "shell",
      subject: declarationText(plan),
      targets: [plan, ...(plan.readings ?? []), ...(plan.actions ?? [])].map(({ command }) => command),
      description: `Run campaign "${plan.campaign}", whose trials need no further approval: ${oneLine(plan.objective, 300)}`,
    });
    // Nobody asked for a wake-up, so the task that led to it counts.
    const task =
      caller.turn?.instance?.turns.findLast(({ task }) => task.facts.kind !== "wake")?.task.id ?? caller.turn?.taskId;
    const campaign = await campaigns.declare(plan, { instance: caller.turn?.instance?.key, task });
    return { campaign_id: campaign.id, directory: campaign.workdir };
  },

  async ops_submit(args, context) {
    const { campaigns, campaign } = own(context, args.campaign);
    const { configs, eta_seconds: eta, basis } = args;
    const trials = await campaigns.submit(campaign, { configs, eta, basis, key: callKey(context.caller, args) });
    const now = context.session.services.now();
    const problem = campaign.unreachable && `${campaign.unreachable} The host sends them when it answers again.`;
    return { trials: trials.map((trial) => trialView(campaign, trial, now)), problem };
  },

  async ops_tune_status({ campaign }, { session }) {
    return campaignView(session.service(Campaigns).find(campaign), session.services.now());
  },

  async ops_campaigns(_args, { session }) {
    const { all, machines } = session.service(Campaigns);
    return {
      campaigns: all.map((campaign) => campaignRow(campaign, session.services.now())),
      machines: machines.list().map(({ id, max_jobs }) => ({ id, max_jobs })),
    };
  },

  async ops_outputs(args, { session }) {
    const campaigns = session.service(Campaigns);
    const campaign = campaigns.find(args.campaign);
    const trial = findTrial(campaign, args.trial);
    const { log, output_dir } = trialView(campaign, trial, 0);
    const [tail, files] = await Promise.all([
      readLog(campaigns.machines, campaign, trial, -LOG_TAIL_BYTES),
      listOutputs(campaigns.machines, campaign, trial),
    ]);
    return { log, log_tail: redact(tail.text, session.setup.secrets), output_dir, files };
  },

  async ops_check_later(args, context) {
    const { campaigns, campaign } = own(context, args.campaign);
    return { at: campaigns.lookLater(campaign, args.eta_seconds, args.basis) };
  },

  async ops_note(args, context) {
    const { campaigns, campaign } = own(context, args.campaign);
    campaigns.open(campaign).record({ is: "noted", note: args.note });
    return { ok: true };
  },

  async ops_ask_owner(args, context) {
    const { campaigns, campaign } = own(context, args.campaign);
    const deadline = context.session.services.now() + args.deadline_seconds * 1000;
    campaigns.ask(campaign, { question: args.question, options: args.options, fallback: args.if_unanswered, deadline });
    return { deadline };
  },

  async ops_act(args, context) {
    const { session, caller } = context;
    const { campaigns, campaign } = own(context, args.campaign);
    const actions = campaign.plan.actions ?? [];
    const action = actions.find(({ name }) => name === args.action);
    if (!action) {
      const names = actions.map(({ name }) => name);
      throw new RookeryError(
        "invalid_params",
        `"${oneLine(args.action)}" was not declared. ${suggest(args.action, names)}`,
      );
    }
    const trial = findTrial(campaign, args.trial);
    campaigns.open(campaign);
    // It was approved with the declaration, but a turn that did this must not run again by itself.
    if (caller.turn) session.append({ type: "effect", turn: caller.turn.record.id });
    await session.journal.synced();
    const { exit_code, output } = await runAction(campaigns.machines, campaign, trial, action.command);
    return { exit_code, output: redact(output, session.setup.secrets) };
  },

  async ops_kill(args, context) {
    const { campaigns, campaign } = own(context, args.campaign);
    return campaigns.kill(campaign, args.trials, args.reason);
  },

  async ops_finish({ outcome, narrative, ...args }, context) {
    const { campaigns, campaign } = own(context, args.campaign);
    const reason = `${context.caller.agent ? "Its agent" : "The user"} finished it.`;
    return campaigns.finish(campaign, { outcome, reason, narrative });
  },
};
