import type { Format } from "../workflows/format.ts";

export const scriptFormat: Format = {
  name: "script",
  claims: ({ path }) => /\.m?js$/i.test(path),
  parse: async (file) => (await import("./plan.ts")).parseScript(file),
};
