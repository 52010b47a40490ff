import { useSyncExternalStore } from "react";
import { duration } from "../../../protocol/format/time.ts";
import { age } from "../lib/format.ts";
import { createStore, useStore } from "../lib/store.ts";

const clock = createStore(Date.now());
setInterval(() => clock.set(Date.now()), 1000);

/** The time, to the second. */
export const useNow = () => useStore(clock);

export function Age({ at }: { at: number }) {
  const text = useSyncExternalStore(clock.subscribe, () => age(clock.get() - at));
  return <time title={new Date(at).toLocaleString()}>{text}</time>;
}

/** How long something took, or with no `to` how long it has taken so far. */
export function Elapsed({ from, to }: { from: number; to?: number }) {
  const soFar = () => duration(Math.floor((clock.get() - from) / 1000) * 1000);
  return <time>{useSyncExternalStore(clock.subscribe, () => (to === undefined ? soFar() : duration(to - from)))}</time>;
}
