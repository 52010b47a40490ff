// The inspector needs the story and the photos, and has no business with the policy or the amount.
export default ({ node_outputs }) => {
  const [{ incident, photos }] = node_outputs.load_claim;
  return { reported_incident: incident, photos };
};
