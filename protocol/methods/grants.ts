import * as z from "zod";
import { boolean, inSession, method, optionalString, string } from "../common.ts";

const grants = z.array(z.object({ id: string, description: string }));

export const grantMethods = {
  "grants.list": method(
    "What the user has allowed beyond the session's mode: `allow_session` and `allow_project` answers, and open work with a wider mode.",
    inSession,
    { grants },
  ),
  "grants.revoke": method(
    "Revokes one grant, or without `id` all of them. `ok` is false if there is no such grant.",
    { ...inSession, id: optionalString },
    { ok: boolean, grants },
  ),
};
