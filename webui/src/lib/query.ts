import { startTransition, useEffect, useEffectEvent, useMemo, useState } from "react";
import { type ErrorName, messageOf, RookeryError } from "../../../protocol/errors.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import type { MethodName, Params, Result } from "../../../protocol/methods.ts";
import { call, onReconnect } from "./connection.ts";
import { listen } from "./events.ts";
import { createStore } from "./store.ts";

const MIN_GAP_MS = 120;
/** A slow answer is asked for less often, so that watching takes a small share of the host's time. */
const GAP_PER_ANSWER_TIME = 5;
const MAX_GAP_MS = 2000;

export interface QueryOptions {
  /** Ask again when this session has an event… */
  sessionId?: string;
  /** …of which this is true. Left out: any. */
  on?: (event: SessionEvent) => boolean;
  /** Also ask again this often. */
  everyMs?: number;
}

export interface Query<Data> {
  data: Data | undefined;
  error: string | undefined;
  errorKind?: ErrorName;
}

const actions = createStore(0);

/** Has every query on the page ask again. `act` does this by itself. */
export const refreshAll = () => actions.set(actions.get() + 1);

const kindOf = (error: unknown) => (error instanceof RookeryError ? error.kind : undefined);
export const isDisconnection = (error: unknown) => kindOf(error) === "disconnected";

/** A method's answer, kept up to date across events, the user's actions and reconnections. No `params`, no call. */
export function useQuery<Name extends MethodName>(
  method: Name,
  params: Params<Name> | undefined,
  { sessionId, on = () => true, everyMs }: QueryOptions = {},
): Query<Result<Name>> {
  const key = JSON.stringify(params);
  const [state, setState] = useState<Partial<Query<Result<Name>>> & { key?: string }>({});
  const matters = useEffectEvent(on);

  useEffect(() => {
    if (key === undefined) return;
    let [stopped, asking, stale] = [false, false, false];
    let last: string | undefined;
    const listening = sessionId ? listen(sessionId, (event) => matters(event) && void ask()) : undefined;

    async function ask(): Promise<void> {
      stale = true;
      if (asking) return;
      asking = true;
      while (stale && !stopped) {
        stale = false;
        const began = performance.now();
        try {
          await listening?.ready();
          const data = await call(method, JSON.parse(key) as Params<Name>);
          const text = JSON.stringify({ ...data, seq: 0 });
          // A transition gives way to typing.
          if (!stopped && text !== last) startTransition(() => setState({ key, data }));
          last = text;
        } catch (error) {
          last = undefined;
          // What is on screen stays while the host is away.
          if (!stopped && !isDisconnection(error))
            startTransition(() => setState({ key, error: messageOf(error), errorKind: kindOf(error) }));
        }
        const gap = Math.min((performance.now() - began) * GAP_PER_ANSWER_TIME, MAX_GAP_MS);
        // A hidden tab's timers can be a minute late, and it still has to notice what waits.
        if (!document.hidden) await new Promise((resolve) => setTimeout(resolve, Math.max(gap, MIN_GAP_MS)));
      }
      asking = false;
    }

    void ask();
    const timer = everyMs ? setInterval(ask, everyMs) : undefined;
    const stops = [onReconnect(ask), actions.subscribe(ask), listening?.stop];
    return () => {
      stopped = true;
      clearInterval(timer);
      for (const stop of stops) stop?.();
    };
  }, [method, key, sessionId, everyMs]);

  return useMemo(
    () =>
      state.key === key
        ? { data: state.data, error: state.error, errorKind: state.errorKind }
        : { data: undefined, error: undefined },
    [state, key],
  );
}
