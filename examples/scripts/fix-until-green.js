// rookery workflow run examples/scripts/fix-until-green.js "npx tsc --noEmit"
export const meta = {
  name: "fix-until-green",
  description: "Fix what a check reports, until it passes or two rounds make no progress",
  args: { command: { type: "string", default: "npx tsc --noEmit" } },
};

const MAX_ROUNDS = 10;
const reports = new Set();
let fruitless = 0;

for (let round = 1; ; round++) {
  const { ok, output } = await runCheck(args.command);
  if (ok) return { passed: true, fixes: round - 1 };
  // A report that was seen before is no progress, even if its timings differ.
  const report = output.replace(/[\d.]+ ?m?s\b/g, "");
  fruitless = reports.has(report) ? fruitless + 1 : 0;
  reports.add(report);
  if (fruitless === 2 || round > MAX_ROUNDS) throw new Error(`Gave up after ${round - 1} rounds. ${output}`);
  phase(`Round ${round}`);
  await agent(`Fix the cause of these errors. Don't silence them or change the check.\n\n${output}`, {
    label: `Fix, round ${round}`,
    agentType: "builder",
    allowedTools: ["Read", "Grep", "Glob", "Edit", "Write", "Bash"],
  });
}
