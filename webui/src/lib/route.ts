// The address after "#" says all that is on screen, so that every link survives a reload:
//   #/s/SESSION[/VIEW/…][?instance=AGENT/HANDLE]   or   #/VIEW/…
import type { Target } from "../../../protocol/common.ts";
import { createStore, useStore } from "./store.ts";

export interface Route {
  sessionId?: string;
  /** None for the conversation, or with no session for the start page. */
  view?: string;
  /** The view's own part of the address. */
  path: string[];
  /** The instance that is open in the sub-agent panel. */
  instance?: Target;
  /** The directory that the start page offers. */
  directory?: string;
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function splitHash(): [path: string, query: URLSearchParams] {
  const [path = "", query] = location.hash.slice(1).split("?");
  return [path, new URLSearchParams(query)];
}

function readRoute(): Route {
  const [address, query] = splitHash();
  const parts = address.split("/").filter(Boolean).map(decode);
  const sessionId = parts[0] === "s" ? parts.splice(0, 2)[1] : undefined;
  const [view, ...path] = parts;
  const [agent, handle] = query.get("instance")?.split("/") ?? [];
  const instance = agent && handle ? { agent, handle } : undefined;
  return { sessionId, view, path, instance, directory: query.get("directory") ?? undefined };
}

export const route = createStore(readRoute());
addEventListener("hashchange", () => route.set(readRoute()));

export const useRoute = () => useStore(route);

export const addressOf = ({ agent, handle }: Target) => `${agent}/${handle}`;

/** For example `href({ sessionId, view: "runs", path: [runId] })`. */
export function href({ sessionId, view, path = [], instance }: Partial<Route>): string {
  const parts = [...(sessionId ? ["s", sessionId] : []), ...(view ? [view, ...path] : [])];
  const query = instance
    ? `?instance=${encodeURIComponent(instance.agent)}/${encodeURIComponent(instance.handle)}`
    : "";
  return `#/${parts.map(encodeURIComponent).join("/")}${query}`;
}

export function navigate(to: Partial<Route>): void {
  location.hash = href(to);
}

/** The same place, with this instance open beside it, or with none. */
export const withInstance = (instance: Target | undefined): Route => ({ ...route.get(), instance });
