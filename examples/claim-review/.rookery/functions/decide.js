// Every node but load_claim that the filter selects has given a verdict.
export default ({ node_outputs: { load_claim, ...reviews } }) => {
  const [{ id, amount, policy }] = load_claim;
  const doubts = Object.values(reviews)
    .flat()
    .filter((verdict) => verdict.supports_claim !== true)
    .map((verdict) => verdict.reason);
  if (doubts.length) return { claim: id, decision: "refer", doubts };
  return { claim: id, decision: "pay", payout: Math.max(0, Math.min(amount, policy.limit) - policy.excess) };
};
