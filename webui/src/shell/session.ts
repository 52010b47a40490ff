import { createContext, use } from "react";
import type { Result } from "../../../protocol/methods.ts";
import type { Query } from "../lib/query.ts";

type SessionInfo = Result<"session.resume">["info"];

export const SessionContext = createContext<SessionInfo | undefined>(undefined);
export const InstancesContext = createContext<Query<Result<"subagents.instances">>>({
  data: undefined,
  error: undefined,
});

/** For anything inside a session's screen. */
export const useSession = () => use(SessionContext) as SessionInfo;
export const useInstances = () => use(InstancesContext);
