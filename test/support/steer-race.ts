import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect } from "vitest";
import { embedded, scripted } from "./hosts.ts";
import { mockModel } from "./model.ts";

/** Steers so many turns at about the moment that they end. A reply must hold the steer just if it was `injected`. */
export async function raceSteers(agent, count) {
  const model = await mockModel(({ last }) => `heard ${last}`, { chunkSize: 4, latency: 1 });
  const s = await embedded({ ...model.config, agents: [scripted()] });
  const delays = await fc.sample(fc.nat(1000), { seed: 5, numRuns: count });
  const statuses = [];
  await Promise.all(
    [0, 1, 2, 3].map(async (worker) => {
      let usual = 20;
      for (let i = worker; i < delays.length; i += 4) {
        const target = { agent, handle: `h${i}` };
        const turn = await s.send(target, "count 3");
        await sleep((delays[i] / 500) * usual);
        const { status } = await s.steer(target, `steer ${i}`);
        // The delay homes in on the moment at which the turn ends.
        usual *= status === "injected" ? 1.1 : 0.9;
        expect((await s.wait(turn)).output.includes(`steer ${i}`)).toBe(status === "injected");
        statuses.push(status);
      }
    }),
  );
  for (const status of ["injected", "no_turn"])
    expect(statuses.filter((each) => each === status).length).toBeGreaterThan(count / 20);
}
