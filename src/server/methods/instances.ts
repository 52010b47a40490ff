import type { Target } from "../../../protocol/common.ts";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { suggest } from "../../../protocol/format/text.ts";
import type { instanceMethods } from "../../../protocol/methods/instances.ts";
import { routeModel } from "../../agents/models.ts";
import { handoffBlock } from "../../core/inbox/handoff.ts";
import { unread } from "../../core/inbox/inbox.ts";
import type { Menus } from "../../core/session/backend.ts";
import { cancelAll } from "../../core/session/cancel.ts";
import { agentFor } from "../../core/session/roster.ts";
import { usableAgent } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import { HANDOFF, HOST } from "../../core/state/entries.ts";
import { type Instance, instanceKey } from "../../core/state/state.ts";
import { cancelFor } from "../../core/task/cancel-for.ts";
import { checkMessageSize, checkStateful, freeHandle } from "../../core/task/start-task.ts";
import { conversationOf, SessionInstanceContext } from "../../core/turn/instance-context.ts";
import { steer } from "../../core/turn/steering.ts";
import { keyOf } from "../../views/reports.ts";
import { transcript } from "../../views/transcript.ts";
import { instanceView } from "../../views/views.ts";
import type { Handlers } from "../request.ts";

async function menusOf(
  session: Session,
  target: Target,
): Promise<Menus & { instance: Instance; instanceContext: SessionInstanceContext }> {
  const instance = session.state.instances.get(keyOf(session, target));
  const agent = agentFor(session, instance?.agent ?? target.agent, target);
  checkStateful(agent);
  if (!instance) {
    const handles = [...session.state.instances.values()].flatMap((each) =>
      each.agent === agent.name ? [each.handle] : [],
    );
    throw new RookeryError(
      "config_validation_error",
      `"${agent.name}" has no instance "${target.handle}". ${suggest(target.handle, handles)}`,
    );
  }
  const instanceContext = new SessionInstanceContext(session, agent, instance, { cap: instance.cap, depth: 0 });
  const menus = await (await session.services.backend(agent.kind)).menus?.(instanceContext).catch((error) => {
    throw new RookeryError("turn_failed", messageOf(error));
  });
  return { modes: [], models: [], ...menus, instance, instanceContext };
}

function notOffered(what: string, given: string, choices: string[]): RookeryError {
  return new RookeryError(
    "config_validation_error",
    `This instance has no ${what} "${given}". ${suggest(given, choices)}`,
  );
}

export const instanceHandlers: Handlers<keyof typeof instanceMethods> = {
  "subagents.instances": (_params, { session }) => ({
    instances: [...session.state.instances.values()]
      .filter(({ key }) => key !== HOST)
      .reverse()
      .sort((a, b) => b.updatedAt - a.updatedAt)
      .map((instance) => instanceView(session, instance)),
    pending_handoff_count: unread(session, HANDOFF).length,
    seq: session.checkpoint(),
  }),

  "subagents.instance.create"(params, { freshSession: session }) {
    const agent = usableAgent(session.setup, params.agent);
    checkStateful(agent);
    const handle = params.handle ?? freeHandle(session, agent, session.newId("i"));
    const key = instanceKey(agent.name, handle);
    if (session.state.instances.has(key))
      throw new RookeryError("config_validation_error", `${key} exists. Send it a turn, or pick another handle.`);
    const { isolation, from } = params;
    const options = (isolation ?? from) ? { isolation, from } : undefined;
    session.append({ type: "instance", agent: agent.name, handle, cap: params.permissions, options });
    return { instance: instanceView(session, session.state.instances.get(key) as Instance) };
  },

  "subagents.instance.history"(params, { session }) {
    const seq = session.checkpoint();
    const instance = session.state.instances.get(keyOf(session, params));
    return { turns: transcript(session, instance?.turns ?? [], params, instance), seq };
  },

  "subagents.instance.queue"(params, { session }) {
    const open = session.state.instances.get(keyOf(session, params))?.open ?? [];
    const queued = open.filter(({ facts, turns }) => facts.kind === "chat" && !turns.length);
    return { queued: queued.map(({ id, facts }) => ({ task_id: id, preview: facts.label })) };
  },

  async "subagents.instance.steer"(params, request) {
    const { session } = request;
    checkMessageSize(session, params.text, "The steer");
    const result = await steer(session, keyOf(session, params), params.text, {
      caller: request.callerIn(session),
      key: params.idempotency_key && `client:${params.idempotency_key}`,
    });
    return { status: result.status, steer_id: result.status === "injected" ? result.id : undefined };
  },

  async "subagents.instance.forget"(params, { session }) {
    const key = keyOf(session, params);
    const instance = key === HOST ? undefined : session.state.instances.get(key);
    while (instance?.open.length) await cancelAll(session, instance.open, "Its instance was forgotten.");
    if (!instance || session.state.instances.get(key) !== instance) return { removed: false };
    session.append({ type: "instance.forgot", agent: instance.agent, handle: instance.handle });
    await session.services.release(conversationOf(session, key));
    return { removed: true };
  },

  async "subagents.instance.set_mode"({ mode, clear, ...target }, { freshSession: session }) {
    const { instance, modes } = await menusOf(session, target);
    const ids = modes.map(({ id }) => id);
    if (mode !== undefined && !ids.includes(mode)) throw notOffered("mode", mode, ids);
    if (mode !== undefined || clear)
      session.append({ type: "instance.set", agent: instance.agent, handle: instance.handle, agentMode: mode ?? null });
    return {
      mode: instance.agentMode ?? null,
      inherited: ids.find((id) => id === session.state.tier) ?? null,
      availableModes: modes,
    };
  },

  async "subagents.instance.set_model"({ model, clear, ...target }, { freshSession: session }) {
    const { instance, models, instanceContext } = await menusOf(session, target);
    const values = models.map(({ value }) => value);
    // A provider serves many more models than the config names.
    const routable =
      model !== undefined &&
      instanceContext.agent.kind === "builtin" &&
      routeModel(model, instanceContext.config, instanceContext.env).route;
    if (model !== undefined && !routable && !values.includes(model)) throw notOffered("model", model, values);
    if (model !== undefined || clear)
      session.append({ type: "instance.set", agent: instance.agent, handle: instance.handle, model: model ?? null });
    return { model: instance.options?.model ?? instance.model ?? null, availableModels: models };
  },

  "subagents.handoff": (_params, { session }) => ({ text: handoffBlock(session) }),

  async "subagent.cancel_instance"(params, request) {
    const { session } = request;
    const tasks = session.state.instances.get(keyOf(session, params))?.open ?? [];
    return { found: (await cancelFor(session, request.callerIn(session), tasks)).length > 0 };
  },
};
