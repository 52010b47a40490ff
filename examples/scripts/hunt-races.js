// rookery workflow run examples/scripts/hunt-races.js src/sync
export const meta = {
  name: "hunt-races",
  description: "Look for race conditions in rounds, until two in a row find nothing new",
  args: { path: { type: "string", default: "." } },
};

const ANGLES = [
  "state that is read before an await and used after it",
  "start-up and shutdown",
  "retries and timeouts",
];
const MAX_ROUNDS = 8;
const SUSPECTS = {
  type: "array",
  items: {
    type: "object",
    properties: { where: { type: "string", description: "path:line" }, interleaving: { type: "string" } },
    required: ["where", "interleaving"],
  },
};
const VERDICT = { type: "object", properties: { real: { type: "boolean" } }, required: ["real"] };

// Refuted ones are remembered too, or every round would find them again.
const seen = new Map();
let quietRounds = 0;
let rounds = 0;

while (quietRounds < 2 && rounds < MAX_ROUNDS) {
  phase(`Round ${++rounds}`);
  const known = [...seen.keys()];
  const hunts = await pipeline(ANGLES, (angle) =>
    agent(`Hunt for race conditions in ${args.path}, in ${angle}. Leave out these: ${known.join(", ") || "none"}`, {
      label: angle,
      schema: SUSPECTS,
    }),
  );
  for (const suspect of hunts.flatMap((found) => found ?? []))
    if (!seen.has(suspect.where)) seen.set(suspect.where, suspect);
  const fresh = [...seen.values()].slice(known.length);
  await pipeline(fresh, async (suspect) => {
    const prompt = `Verify that this can happen at ${suspect.where}: ${suspect.interleaving}`;
    suspect.real = (await agent(prompt, { label: suspect.where, agentType: "verifier", schema: VERDICT }))?.real;
  });
  // A round in which a hunter failed doesn't show that nothing is left.
  quietRounds = fresh.length || hunts.includes(null) ? 0 : quietRounds + 1;
}

const all = [...seen.values()];
return {
  races: all.filter(({ real }) => real),
  unverified: all.filter(({ real }) => real === undefined),
  rounds,
  exhausted: quietRounds === 2,
};
