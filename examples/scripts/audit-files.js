// rookery workflow run examples/scripts/audit-files.js --var files=src/api/users.js,src/api/orders.js
export const meta = {
  name: "audit-files",
  description: "Check many files for one fault, and drop each finding that a skeptic refutes",
  phases: ["Check", "Refute"],
  args: {
    files: { type: "array", items: { type: "string" }, minItems: 1, required: true },
    fault: { type: "string", default: "a request body that is used without being validated" },
  },
};

const FINDINGS = {
  type: "array",
  items: {
    type: "object",
    properties: { line: { type: "integer" }, claim: { type: "string" } },
    required: ["line", "claim"],
  },
};
const VOTE = { type: "object", properties: { refuted: { type: "boolean" } }, required: ["refuted"] };

const refute = ({ file, line, claim }, how) =>
  agent(`Try to refute this claim about ${file}:${line}: ${claim}\n${how}`, { phase: "Refute", schema: VOTE });

// A file's findings are challenged while other files are still being checked.
const checked = await pipeline(
  args.files,
  (file) =>
    agent(`Check ${file}, and list each case of ${args.fault}.`, { label: file, phase: "Check", schema: FINDINGS }),
  (found, file) =>
    found &&
    pipeline(found, async (each) => {
      const finding = { file, ...each };
      const votes = await pipeline(["Read the file.", "Read what runs before it."], (how) => refute(finding, how));
      return { finding, refuted: votes.some((vote) => vote?.refuted), verified: votes.every(Boolean) };
    }),
);

return {
  findings: checked
    .flatMap((all) => all ?? [])
    .flatMap(({ finding, refuted, verified }) => (refuted ? [] : [{ ...finding, verified }])),
  unchecked: args.files.filter((_, i) => !checked[i]),
};
