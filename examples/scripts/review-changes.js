// rookery workflow run examples/scripts/review-changes.js --var base=main
export const meta = {
  name: "review-changes",
  description: "Review each changed file, then merge the findings into one ranked list",
  phases: ["Review", "Merge"],
  args: { base: { type: "string" } },
};

const BUGS = {
  type: "array",
  items: {
    type: "object",
    properties: { where: { type: "string" }, bug: { type: "string" }, severity: { enum: ["high", "medium", "low"] } },
    required: ["where", "bug", "severity"],
  },
};

const { base, since, files } = await changes({ base: args.base });
const paths = files.filter(({ status }) => status !== "deleted").map(({ path }) => path);
if (!paths.length) throw new Error(`No file was added or changed since ${base}.`);

phase("Review");
const reviews = await pipeline(paths, (path) =>
  agent(`Review what changed in ${path} since commit ${since}. List its correctness bugs, each with path:line.`, {
    label: path,
    agentType: "reviewer",
    schema: BUGS,
  }),
);
const all = reviews.flatMap((bugs) => bugs ?? []);
const unreviewed = paths.filter((_, i) => !reviews[i]);
if (all.length < 2) return { bugs: all, unreviewed };

// Only this step needs every review, so this is the only barrier.
phase("Merge");
const prompt = `Merge the entries that describe one bug, keep all others, and put the worst first:\n${JSON.stringify(all)}`;
return { bugs: (await agent(prompt, { label: "Merge and rank", schema: BUGS })) ?? all, unreviewed };
