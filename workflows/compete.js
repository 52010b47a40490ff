export const meta = {
  name: "compete",
  description: "Give one task to several agents or models, check each result, and compare them",
  phases: ["Attempt", "Check"],
  args: {
    task: { type: "string", minLength: 1, required: true, description: "What to do" },
    agents: {
      type: "array",
      items: { type: "string", minLength: 1 },
      minItems: 2,
      maxItems: 8,
      required: true,
      description: "Roster agents or models, one for each attempt",
    },
    check: {
      type: "string",
      minLength: 1,
      description: "A command to run on each. The project's mergeCheck if left out",
    },
  },
};

const HOUR_MS = 3_600_000;
const DIFF_CHARS = 2500;
const OUTPUT_CHARS = 800;

phase("Attempt");
await pipeline(args.agents, (model, _, i) =>
  agent(args.task, {
    label: `${"ABCDEFGH"[i]}: ${model}`,
    model,
    isolation: "worktree",
    allowedTools: ["Read", "Grep", "Glob", "Edit", "Write", "Bash"],
    timeoutMs: HOUR_MS,
  }),
);

phase("Check");
const { command, attempts } = await compareAttempts(args.check);
const failures = attempts.flatMap(({ label, error }) => (error ? [`${label} failed: ${error}`] : []));
if (!attempts.some(({ stat }) => stat)) throw new Error(["No attempt changed a file.", ...failures].join("\n"));

function cost({ cost_usd, estimated, unmetered_turns }) {
  if (cost_usd === undefined) return "unknown";
  return `${unmetered_turns ? "at least " : estimated ? "about " : ""}$${cost_usd.toFixed(3)}`;
}

function size(stat) {
  const count = (word) => new RegExp(`(\\d+) ${word}`).exec(stat)?.[1] ?? 0;
  return stat ? `${/^\d+ files?/.exec(stat)}, +${count("insertion")} -${count("deletion")}` : "none";
}

const rows = [
  ["Attempt", "Result", "Change", "Time", "Cost", "Task"],
  ...attempts.map(({ label, error, check, stat, duration_ms, usage, task_id }) => [
    label.replaceAll("|", "\\|"),
    [error && "failed", check ? `check ${check.ok ? "passed" : "failed"}` : "not checked"].filter(Boolean).join(", "),
    size(stat),
    `${(duration_ms / 1000).toFixed(1)}s`,
    cost(usage),
    task_id,
  ]),
];
// Padded, so that it also reads as a table in a terminal.
const widths = rows[0].map((_, i) => Math.max(...rows.map((row) => row[i].length)));
const table = [rows[0], widths.map((width) => "-".repeat(width)), ...rows.slice(1)]
  .map((row) => `| ${row.map((cell, i) => cell.padEnd(widths[i])).join(" | ")} |`)
  .join("\n");

function fenced(text, language = "") {
  const fence = "`".repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

const details = attempts
  .filter(({ stat }) => stat)
  .flatMap(({ label, diff, check, task_id }) => [
    `## ${label}`,
    fenced(diff.slice(0, DIFF_CHARS), "diff"),
    diff.length > DIFF_CHARS && `That is the start of its diff. See all of it: \`rookery review ${task_id}\``,
    check?.ok === false && `The check's output ends:\n\n${fenced(check.output.slice(-OUTPUT_CHARS))}`,
  ]);

return [
  ...details,
  "## Results",
  table,
  ...failures,
  !command && "Nothing was checked: give `check`, or set `mergeCheck` in the project's config.",
  "Keep one and discard the rest with `rookery keep TASK`, or under Changes in the panel.",
]
  .filter(Boolean)
  .join("\n\n");
