import { route } from "../lib/route.ts";
import { createStore } from "../lib/store.ts";

/** The side pane that lies over the page in a narrow window. */
export const drawer = createStore<"sessions" | "agents" | undefined>(undefined);
export const dialog = createStore<"new-session" | "shortcuts" | undefined>(undefined);

// Going somewhere uncovers it.
route.subscribe(() => drawer.set(undefined));
