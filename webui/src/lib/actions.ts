import { messageOf } from "../../../protocol/errors.ts";
import { refreshAll } from "./query.ts";
import { createStore } from "./store.ts";

const NEWS_MS = 4000;

export const toast = createStore<{ text: string; failed: boolean } | undefined>(undefined);

/** News goes away by itself. A failure stays until it is dismissed. */
export function tell(text: string, failed = false): void {
  const shown = { text, failed };
  toast.set(shown);
  if (!failed) setTimeout(() => toast.get() === shown && toast.set(undefined), NEWS_MS);
}

/** Does what the user asked for. A failure is shown, and either way the page looks again. */
export async function act<Value>(work: () => Value | Promise<Value>): Promise<Value | undefined> {
  if (toast.get()?.failed) toast.set(undefined);
  try {
    return await work();
  } catch (error) {
    tell(messageOf(error), true);
    return undefined;
  } finally {
    refreshAll();
  }
}
