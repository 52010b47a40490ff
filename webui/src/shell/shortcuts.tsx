import { navigate, route, withInstance } from "../lib/route.ts";
import { Dialog } from "../ui/Dialog.tsx";
import { dialog, drawer } from "./layout.ts";

function focus(selector: string, pane?: "sessions" | "agents"): void {
  drawer.set(pane);
  // A drawer can take the focus only once it is shown.
  requestAnimationFrame(() => document.querySelector<HTMLElement>(selector)?.focus());
}

/** By the key's place and not its letter, since Alt changes the letter on a Mac. */
const SHORTCUTS: { code: string; about: string; run(): void }[] = [
  { code: "KeyK", about: "Search the sessions", run: () => focus(".sidebar input", "sessions") },
  { code: "KeyN", about: "Start a session", run: () => dialog.set("new-session") },
  { code: "KeyM", about: "Write to the host", run: () => focus("main textarea") },
  { code: "KeyI", about: "Go to the sub-agents", run: () => focus(".agents textarea, .agents .row", "agents") },
  { code: "KeyW", about: "See what waits for you", run: () => navigate({ view: "waiting" }) },
];

export function onShortcut(event: KeyboardEvent): void {
  if (event.defaultPrevented || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") {
    if (route.get().instance && !event.isComposing) navigate(withInstance(undefined));
    drawer.set(undefined);
    return;
  }
  const shortcut =
    event.altKey && event.shiftKey && !event.ctrlKey && SHORTCUTS.find(({ code }) => code === event.code);
  if (!shortcut) return;
  event.preventDefault();
  shortcut.run();
}

const KEYS = [
  ["Enter", "Send, or steer a running turn"],
  ["Alt Enter", "Queue behind the running turn"],
  ["Shift Enter", "New line"],
  ["Esc", "Close the open instance or pane"],
  ...SHORTCUTS.map(({ code, about }) => [`Alt Shift ${code.at(-1)}`, about]),
];

export function Shortcuts() {
  return (
    <Dialog title="Keyboard" onClose={() => dialog.set(undefined)}>
      <dl className="facts">
        {KEYS.map(([keys, about]) => (
          <div key={keys}>
            <dt>
              <kbd>{keys}</kbd>
            </dt>
            <dd>{about}</dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
