import type { grantMethods } from "../../../protocol/methods/grants.ts";
import { dropProjectGrants, grantsOf } from "../../core/session/grants.ts";
import { changeAccess } from "../../core/turn/change-mode.ts";
import type { Handlers } from "../request.ts";

export const grantHandlers: Handlers<keyof typeof grantMethods> = {
  "grants.list": (_params, { session }) => ({ grants: grantsOf(session) }),

  "grants.revoke"({ id }, { session }) {
    const revoke = grantsOf(session).flatMap((grant) => (id === undefined || grant.id === id ? grant.id : []));
    dropProjectGrants(session, revoke);
    if (revoke.length) changeAccess(session, { revoke });
    return { ok: id === undefined || revoke.length > 0, grants: grantsOf(session) };
  },
};
