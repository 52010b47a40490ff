import { findProgram } from "../../../src/agents/find-program.ts";

export default function setup({ provide }) {
  const found = ["bwrap", "socat", "curl"].map((name) => [name, findProgram(name, process.env, "/")]);
  if (found.some(([, path]) => !path)) throw new Error("This suite needs bubblewrap, socat and curl.");
  provide("sandboxPrograms", Object.fromEntries(found));
}
