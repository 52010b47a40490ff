export const meta = {
  name: "panel",
  description: "Draft rival proposals, have independent judges score them, and recommend one",
  phases: ["Propose", "Judge", "Recommend"],
  args: {
    question: { type: "string", minLength: 1, required: true, description: "The decision to make" },
    n: { type: "integer", minimum: 1, maximum: 5, default: 3, description: "How many proposals" },
    criteria: {
      type: "array",
      items: { type: "string", minLength: 1 },
      minItems: 1,
      maxItems: 12,
      default: ["correctness", "simplicity", "risk"],
    },
    gen_model: { type: "string" },
    judge_model: { type: "string" },
    synth_model: { type: "string" },
  },
};

const LENSES = [
  ["simplest", "Find the least that solves the problem: the fewest new parts, and the most use of what is there."],
  ["most robust", "Assume that load grows, parts fail and people make mistakes, and design for that day."],
  ["unconventional", "Name the assumption that the obvious answers share, drop it, and see what becomes possible."],
  ["lowest risk", "Go in small steps that can each be checked and undone, with nothing that works today put at stake."],
  ["longest view", "Choose what will be cheapest to understand and change in three years, even if it costs more now."],
].slice(0, args.n);

const JUDGES = ["has to build it", "has to run it and is woken when it breaks", "inherits it in two years"];

const criteria = [...new Set(args.criteria)];
const text = { type: "string", minLength: 1 };
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const forAll = (names, schema) => object(Object.fromEntries(names.map((name) => [name, schema])));
const mean = (numbers) => numbers.reduce((sum, each) => sum + each, 0) / numbers.length;

const decision = `<decision>\n${args.question}\n</decision>\nThe criteria: ${criteria.join("; ")}.`;
const quoted = ({ id, title, plan }) => `<proposal id="${id}">\n${title}\n\n${plan}\n</proposal>`;

phase("Propose");
const drafts = await pipeline(LENSES, ([lens, advice]) =>
  agent(
    `Propose one answer to a decision. Others propose rival answers, so commit to yours and offer no menu.

${decision}

Your lens: ${lens}. ${advice}

If the decision concerns this project, read the code that it touches first. In \`plan\`, say in about 400 words how it works, what has to change, what it costs, and when it would be the wrong choice.`,
    {
      label: `Propose: ${lens}`,
      agentType: "planner",
      model: args.gen_model,
      schema: object({ title: text, plan: text }),
    },
  ),
);
const gaps = LENSES.filter((_, i) => !drafts[i]).map(([lens]) => `The "${lens}" proposal failed.`);
const proposals = drafts.flatMap((draft, i) => (draft ? [{ ...draft, id: "ABCDE"[i], lens: LENSES[i][0] }] : []));
if (!proposals.length) throw new Error("Every proposal failed, so there is nothing to recommend.");

phase("Judge");
const SHEET = forAll(
  proposals.map(({ id }) => id),
  object({ weakness: text, best_idea: text, scores: forAll(criteria, { type: "number", minimum: 1, maximum: 5 }) }),
);
const judged = await pipeline(JUDGES, (judge, _, i) => {
  // What is read first tends to score higher, so each judge starts elsewhere. None is told the lenses.
  const start = i % proposals.length;
  return agent(
    `Score proposals as the person who ${judge}.

${decision}

${[...proposals.slice(start), ...proposals.slice(0, start)].map(quoted).join("\n\n")}

Check what they claim about this project against its files. For each, name its worst weakness and its best idea, then score each criterion from 1 (rules it out) to 5 (could hardly be better). 5 is always the good end: for risk or cost it means little. Length and confidence earn nothing.`,
    { label: `Judge ${i + 1}`, agentType: "verifier", model: args.judge_model, schema: SHEET },
  );
});
const sheets = judged.filter(Boolean);
if (!sheets.length) throw new Error("Every judge failed, so no proposal was scored.");
if (sheets.length < JUDGES.length) gaps.push(`${JUDGES.length - sheets.length} of ${JUDGES.length} judges failed.`);

const ranked = proposals
  .map((proposal) => {
    const views = sheets.map((sheet) => sheet[proposal.id]);
    const scores = criteria.map((criterion) => mean(views.map((view) => view.scores[criterion])));
    return { ...proposal, views, scores, overall: mean(scores) };
  })
  .sort((a, b) => b.overall - a.overall);

const row = (cells) => `| ${cells.map((cell) => cell.replace(/\s+/g, " ").replaceAll("|", "\\|")).join(" | ")} |`;
const table = [
  ["Proposal", "Lens", ...criteria, "Mean"],
  Array(criteria.length + 3).fill("---"),
  ...ranked.map(({ id, title, lens, scores, overall }) => [
    `${id}: ${title}`,
    lens,
    ...[...scores, overall].map((score) => score.toFixed(1)),
  ]),
]
  .map(row)
  .join("\n");

phase("Recommend");
const remarks = ({ views }) =>
  views.map((view) => `- Weakness: ${view.weakness} Best idea: ${view.best_idea}`).join("\n");
const recommendation = await agent(
  `Recommend one of these proposals. The judges' remarks follow each.

${decision}

${ranked.map((proposal) => `${quoted(proposal)}\n${remarks(proposal)}`).join("\n\n")}

${table}

${ranked[0].id} leads. Pick another only if the scores are close or a judge found a fatal weakness, and then say so. State the choice and why, in a way that stands without the proposals. Add those ideas of the others that fit it, and say whose they are. End with the first steps, and with what would change the decision. The table is shown after your text, so leave it out.`,
  { label: "Recommend", agentType: "writer", model: args.synth_model },
);
if (!recommendation) gaps.push("The writer failed, so this is the leading proposal as it was drafted.");

return [
  ...(gaps.length ? [`**This panel is incomplete.** ${gaps.join(" ")}`] : []),
  recommendation ?? `# ${ranked[0].title}\n\n${ranked[0].plan}`,
  `## Scores\n\n${table}`,
].join("\n\n");
