import { method, optionalString } from "../common.ts";
import { inPlace } from "./system.ts";

export const sandboxMethods = {
  "sandbox.status": method("Tries the sandbox. Where it has a `problem`, commands ask instead.", inPlace, {
    problem: optionalString,
  }),
};
