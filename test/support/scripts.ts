import { expect } from "vitest";
import { gitRepo } from "./files.ts";
import { echo, embedded, fn } from "./hosts.ts";

export const CART = `export function total(items) {
  let sum = 0;
  for (let i = 1; i < items.length; i++) sum += items[i].price;
  return sum;
}
`;
export const shop = () => gitRepo({ "package.json": { type: "module" }, "src/cart.js": CART });

/** A host whose script workers are all this function. */
export const withWorker = (run, config = {}, options = {}) =>
  embedded({ agents: [fn("w", run), echo], models: { workflow: "w" }, ...config }, options);

export const META = 'export const meta = { name: "t" };';

export const startScript = (s, body, more = {}) => s.call("tools.workflow", { script: `${META} ${body}`, ...more });
export const runScript = (s, body, more = {}) => startScript(s, body, { wait: true, ...more });

/** Agrees to the one open question, and returns it. */
export async function confirm(s) {
  await expect.poll(async () => (await s.call("approval.pending")).questions.length).toBe(1);
  const [{ request_id, question }] = (await s.call("approval.pending")).questions;
  await s.call("clarify.respond", { request_id, answer: "Run it" });
  return question;
}
