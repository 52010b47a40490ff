export const meta = {
  name: "investigate",
  description: "Read from several angles at once, and give one answer with its sources",
  phases: ["Plan", "Read", "Answer"],
  args: {
    question: { type: "string", minLength: 1, required: true },
    target: { type: "string", minLength: 1, default: ".", description: "Where to look" },
    breadth: { type: "string", enum: ["focused", "normal", "wide"], default: "normal" },
    reader_model: { type: "string" },
    synth_model: { type: "string" },
  },
};

const READERS = { focused: 2, normal: 4, wide: 6 }[args.breadth];

const text = { type: "string", minLength: 1 };
const ANGLES = {
  type: "object",
  properties: {
    angles: {
      type: "array",
      minItems: READERS,
      items: { type: "object", properties: { title: text, brief: text }, required: ["title", "brief"] },
    },
  },
  required: ["angles"],
};
const NOTES = {
  type: "object",
  properties: {
    facts: {
      type: "array",
      items: { type: "object", properties: { fact: text, source: text }, required: ["fact", "source"] },
    },
    unknown: { type: "string" },
  },
  required: ["facts"],
};

const subject = `<question>\n${args.question}\n</question>\nWhere to look: ${args.target}`;

phase("Plan");
const plan = await agent(
  `Split an investigation into ${READERS} angles, one for each of as many readers who work at the same time.

${subject}

Glance at the layout first, so that the angles fit what is there, but don't answer the question. Together the angles must cover it, and no two should send their readers to the same sources. Let one look for what would contradict the obvious answer. A brief says what to find out and where to start.`,
  { label: "Plan the angles", agentType: "planner", model: args.synth_model, schema: ANGLES },
);
if (!plan) throw new Error("The planner failed, so nothing was investigated.");
const angles = plan.angles.slice(0, READERS);

phase("Read");
// Readers have no agent type, so that a run which is given WebFetch can pass it on to them.
const notes = await pipeline(angles, ({ title, brief }) =>
  agent(
    `Investigate one angle of a question. Other readers have the rest.

${subject}

Your angle: ${title}. ${brief}

Report what bears on the question as short facts in your own words, not as copied files. Each needs a source that you opened: path:line, or an address. Where code and its documentation disagree, report both. Put what you looked for and could not establish in \`unknown\`.`,
    { label: `Read: ${title}`, model: args.reader_model, schema: NOTES },
  ),
);
if (!notes.some(Boolean)) throw new Error("Every reader failed, so there is no answer.");

const gaps = angles.filter((_, i) => !notes[i]).map(({ title }) => `The reader for "${title}" failed.`);
const material = angles
  .flatMap(({ title }, i) => {
    if (!notes[i]) return [];
    const facts = notes[i].facts.map(({ fact, source }) => `- ${fact} (${source})`);
    return [
      [`## ${title}`, ...facts, ...(notes[i].unknown ? [`Not established: ${notes[i].unknown}`] : [])].join("\n"),
    ];
  })
  .join("\n\n");

phase("Answer");
const answer = await agent(
  `Answer a question from the notes of several readers.

${subject}

<notes>
${[material, ...gaps].join("\n\n")}
</notes>

Start with the answer itself, then explain it in the order that is easiest to follow, not reader by reader. Put the source after each claim. Where the notes disagree, or the answer rests on one of them, open the source and settle it. End with what is still unknown.`,
  { label: "Write the answer", agentType: "writer", model: args.synth_model },
);
if (!answer) gaps.push("The writer failed, so these are the readers' notes.");

return `${gaps.length ? `**This answer is incomplete.** ${gaps.join(" ")}\n\n` : ""}${answer ?? material}`;
