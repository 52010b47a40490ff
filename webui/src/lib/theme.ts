import { createStore, remember } from "./store.ts";

export const THEMES = ["system", "light", "dark"] as const;
const KEY = "rookery.theme";

export const theme = createStore<(typeof THEMES)[number]>(
  THEMES.find((each) => each === localStorage.getItem(KEY)) ?? "system",
);

function apply(): void {
  document.documentElement.dataset.theme = theme.get();
  remember(localStorage, KEY, theme.get());
}

apply();
theme.subscribe(apply);
