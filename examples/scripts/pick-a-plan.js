// rookery workflow run examples/scripts/pick-a-plan.js "Move the orders table to Postgres" --var judge=codex
export const meta = {
  name: "pick-a-plan",
  description: "Draft three plans with different aims, score each with judges of its own, and recommend one",
  phases: ["Draft", "Score"],
  args: {
    goal: { type: "string", required: true },
    judge: { type: "string", description: "A model or a roster agent, best another vendor's than the drafters'" },
  },
};

const AIMS = ["safety", "speed", "reviewability"];
const SCORE = {
  type: "object",
  properties: { reason: { type: "string" }, score: { type: "integer", minimum: 1, maximum: 10 } },
  required: ["reason", "score"],
};

const score = (plan, criterion) =>
  agent(`Score this plan for ${criterion}, from 1 to 10. Its goal: ${args.goal}\n\n${plan}`, {
    phase: "Score",
    model: args.judge,
    schema: SCORE,
  });

const scored = await pipeline(
  AIMS,
  (aim) =>
    agent(`Draft a plan that puts ${aim} first: ${args.goal}`, { label: aim, phase: "Draft", agentType: "planner" }),
  async (plan, aim) => {
    const marks = plan ? await pipeline(AIMS, (criterion) => score(plan, criterion)) : [null];
    // A total with a mark missing can't be compared.
    return marks.includes(null) ? null : { aim, plan, marks, total: marks.reduce((sum, mark) => sum + mark.score, 0) };
  },
);

const [recommended, ...others] = scored.filter(Boolean).sort((a, b) => b.total - a.total);
if (!recommended) throw new Error("No plan was both drafted and scored.");
return {
  recommended,
  others: others.map(({ aim, total }) => ({ aim, total })),
  failed: AIMS.filter((_, i) => !scored[i]),
};
