// rookery workflow run examples/scripts/cross-check.js "How long does a session last?"
export const meta = {
  name: "cross-check",
  description: "Answer from several sources at once, and verify each claim against all of them",
  phases: ["Read", "Verify", "Summarise"],
  args: {
    question: { type: "string", required: true },
    sources: { type: "array", items: { type: "string" }, default: ["docs", "CHANGELOG.md", "src"] },
  },
};

const CLAIMS = { type: "array", items: { type: "string" } };
const CHECK = {
  type: "object",
  properties: { holds: { type: "boolean" }, evidence: { type: "string" } },
  required: ["holds", "evidence"],
};

async function verify(claim) {
  const prompt = `Verify this claim against ${args.sources.join(", ")}. Where they differ, the code decides.\n${claim}`;
  return { claim, ...(await agent(prompt, { label: claim, phase: "Verify", agentType: "verifier", schema: CHECK })) };
}

const bySource = await pipeline(
  args.sources,
  (source) =>
    agent(`Read only ${source}, and list what it says on this, as claims with path:line: ${args.question}`, {
      label: source,
      phase: "Read",
      schema: CLAIMS,
    }),
  (claims) => claims && Promise.all(claims.map(verify)),
);
const claims = bySource.flatMap((checked) => checked ?? []);
const verified = claims.filter(({ holds }) => holds);

phase("Summarise");
const prompt = `Summarise the answer to "${args.question}" from these claims alone:\n${JSON.stringify(verified)}`;
return {
  answer: verified.length ? await agent(prompt, { label: "Summary", agentType: "writer" }) : null,
  refuted: claims.filter(({ holds }) => holds === false),
  unverified: claims.filter(({ holds }) => holds === undefined),
  unread: args.sources.filter((_, i) => !bySource[i]),
};
