import type { Driver } from "./driver.ts";
import { graphDriver } from "./drivers/graph/graph-driver.ts";

/** By the name that runs store. A heavy one is imported when it is first needed. */
export const drivers: Record<string, () => Driver | Promise<Driver>> = {
  graph: () => graphDriver,
  flow: async () => (await import("./drivers/flow/flow-driver.ts")).flowDriver,
  script: async () => (await import("./drivers/script/script-driver.ts")).scriptDriver,
};
