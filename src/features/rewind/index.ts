import type { rewindMethods } from "../../../protocol/methods/rewind.ts";
import { formerAgents } from "../../core/state/history.ts";
import { speakerOf } from "../../core/state/state.ts";
import type { Handlers } from "../../server/request.ts";
import type { Feature } from "../feature.ts";
import { openFiles } from "../workspaces/checkpoint-store.ts";
import { briefOf } from "./brief.ts";
import { findInstance, listCheckpoints } from "./checkpoints.ts";
import { fork } from "./fork.ts";
import { rewind as rewindInstance, rewinding } from "./rewind.ts";
import { recoverRewinds } from "./swap.ts";

const methods: Handlers<keyof typeof rewindMethods> = {
  "subagents.instance.checkpoints": (params, { session }) =>
    listCheckpoints(session, findInstance(session, params), params.limit),
  "subagents.instance.rewind": (params, { session }) => rewindInstance(session, findInstance(session, params), params),
  "subagents.instance.fork": (params, { freshSession: session }) =>
    fork(session, findInstance(session, params), params),
};

export const rewind: Feature = {
  methods,
  hooks: {
    beforeRecovery: recoverRewinds,
    beforeTurn(session, { instance }) {
      if (!instance) return undefined;
      const { forkOrigin, worktree } = instance;
      // Git may have pruned the files that its worktree is about to start with.
      if (forkOrigin && worktree?.state !== "open")
        return openFiles(session, forkOrigin.files).then(() => rewinding.get(instance));
      return rewinding.get(instance);
    },
    brief: briefOf,
    outcomeNote(_session, task) {
      const former = formerAgents(task);
      return former ? `${task.id} was begun by ${former.join(", then ")}, and handed over to ${speakerOf(task)}.` : "";
    },
  },
};
