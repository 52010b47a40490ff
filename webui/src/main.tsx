import "@fontsource-variable/geist/wght.css";
import "./styles/index.css";
import { createRoot } from "react-dom/client";
import { connect } from "./lib/connection.ts";
import { type Feature, features } from "./lib/features.ts";
import { App } from "./shell/App.tsx";

features.push(
  ...Object.values(import.meta.glob<Feature>("./features/*/index.tsx", { eager: true, import: "feature" })),
);
void connect();
createRoot(document.getElementById("root") as HTMLElement).render(<App />);
