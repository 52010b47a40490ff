export const meta = {
  name: "audit",
  description: "Find faults, keep those that skeptics can't refute, and rank them",
  phases: ["Find", "Challenge", "Rank"],
  args: {
    target: { type: "string", minLength: 1, default: ".", description: 'A path, a glob, or "the diff"' },
    dimensions: {
      type: "array",
      items: { type: "string", minLength: 1 },
      minItems: 1,
      maxItems: 12,
      default: ["correctness", "security", "performance", "edge cases"],
      description: "What to look for. Each gets a finder.",
    },
    depth: { type: "string", enum: ["quick", "normal", "deep"], default: "normal" },
    base: { type: "string", description: 'The branch that "the diff" is against' },
    context: { type: "string", description: "What the code is meant to do" },
    format: { type: "string", enum: ["markdown", "json"], default: "markdown" },
    finder_model: { type: "string" },
    skeptic_model: { type: "string" },
    synth_model: { type: "string" },
  },
};

/** The number of skeptics for each finding, and the most rounds. */
const EFFORT = { quick: 1, normal: 2, deep: 3 }[args.depth];
const SEVERITIES = ["critical", "high", "medium", "low"];
const MAX_FILES_LISTED = 500;

/** Skeptics that were asked the same thing would make the same mistake. */
const ATTACKS = [
  "Trace the claimed input through the code, line by line. Does it really do what the claim says?",
  "Read the callers, the types and the configuration. Can that input or state ever get there, or does something stop it first?",
  "Read the tests, comments and docs. Is the behaviour intended, or the harm imaginary?",
];

const text = { type: "string" };
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const FOUND = object({
  files_read: { type: "integer", minimum: 0 },
  findings: {
    type: "array",
    items: object({
      title: text,
      file: text,
      line: { type: "integer", minimum: 0 },
      severity: { enum: SEVERITIES },
      evidence: text,
      fix: text,
    }),
  },
});
const VOTE = object({ reason: text, refuted: { type: "boolean" } });
const RANKING = object({ groups: { type: "array", items: { type: "array", items: { type: "integer" } } } });

const headline = ({ file, line, title }) => `${file}:${line} ${title}`;
const bullets = (lines) => lines.map((line) => `- ${line}`).join("\n");
const paragraphs = (...parts) => parts.filter(Boolean).join("\n\n");

async function describeScope() {
  if (args.target.trim().toLowerCase() !== "the diff") return `The code to audit: ${args.target}`;
  const { base, since, files } = await changes({ base: args.base });
  if (!files.length) throw new Error(`There is nothing to audit: no file differs from ${base}.`);
  const unlisted = files.length - MAX_FILES_LISTED;
  return paragraphs(
    `The code to audit is what changed since commit ${since}. Diff against that revision, and read untracked files whole. Only faults that these changes cause or expose count.`,
    bullets(files.slice(0, MAX_FILES_LISTED).map(({ path, status }) => `${path} (${status})`)),
    unlisted > 0 && `${unlisted} more files changed. The diff and the status of the repository list them.`,
  );
}

const scope = paragraphs(await describeScope(), args.context && `What it is meant to do:\n${args.context}`);
const seen = [];
/** What kept the audit from being whole. */
const gaps = [];
let filesRead = 0;
let answers = 0;

function find(dimension, round, known) {
  const prompt = paragraphs(
    `Audit code for one kind of fault: ${dimension}. Others cover the other kinds.`,
    scope,
    "Read the code itself, and follow calls out of it where the answer lies elsewhere. A finding needs a concrete input or sequence of events, and the harm that follows: put both in `evidence`, with the lines that show it. Skeptics will try to refute each one, so leave out hunches, style and missing features. An empty list is a good answer.",
    "Give at most 10 findings, worst first, with paths from the working directory. Severity: critical is lost data or a way in for an attacker; high is a wrong result or a crash in ordinary use; medium needs unusual input; low is the rest. `files_read` is how many files of the target you opened: 0 if it doesn't exist.",
    known.length &&
      `These are known. Don't report them again in other words, and look where they don't:\n${bullets(known)}`,
  );
  const label = `Find: ${dimension}${round > 1 ? ` (round ${round})` : ""}`;
  return agent(prompt, { label, phase: "Find", agentType: "reviewer", model: args.finder_model, schema: FOUND });
}

/** One line can hold two faults. Other words are a repeat only if an earlier finder of that kind was there. */
function isRepeat(finding) {
  return seen.some(
    (other) =>
      other.file === finding.file &&
      other.line === finding.line &&
      (other.title.toLowerCase() === finding.title.toLowerCase() ||
        (other.dimension === finding.dimension && other.round < finding.round)),
  );
}

async function challenge(finding) {
  const ask = (attack, i) => () =>
    agent(
      paragraphs(
        "Try to refute a claim about this code. Its author may have misread, and many such claims are false.",
        `<claim>\n${headline(finding)}\n${finding.evidence}\n</claim>`,
        scope,
        `Open the file yourself, and trust no quotation in the claim. ${attack}`,
        "It is refuted if the code doesn't behave so, if that can't be reached, or if you looked and can't confirm it. That a real fault is small doesn't refute it. In `reason`, cite the lines that decide.",
      ),
      {
        label: `Skeptic ${i + 1}: ${headline(finding)}`,
        phase: "Challenge",
        agentType: "verifier",
        model: args.skeptic_model,
        schema: VOTE,
      },
    );
  const votes = await parallel(ATTACKS.slice(0, EFFORT).map(ask));
  const upheld = votes.filter((vote) => vote && !vote.refuted).length;
  const missing = votes.filter((vote) => !vote).length;
  // A skeptic that failed neither saves a finding nor kills it.
  finding.verdict = upheld > EFFORT / 2 ? "confirmed" : upheld + missing > EFFORT / 2 ? "unverified" : "refuted";
  finding.upheld = upheld;
}

async function sweep(round) {
  const known = seen.map(headline);
  const dimensions = [...new Set(args.dimensions)];
  const swept = await pipeline(
    dimensions,
    (dimension) => find(dimension, round, known),
    async (found, dimension) => {
      if (!found) return null;
      answers++;
      filesRead += found.files_read + found.findings.length;
      const fresh = [];
      for (const { title, file, line, severity, evidence, fix } of found.findings) {
        const finding = { title, file: file.replace(/^\.\//, ""), line, severity, evidence, fix, dimension, round };
        if (isRepeat(finding)) continue;
        seen.push(finding);
        fresh.push(finding);
      }
      await Promise.all(fresh.map(challenge));
      return fresh;
    },
  );
  const failed = dimensions.filter((_, i) => !swept[i]);
  gaps.push(...failed.map((dimension) => `The finder for ${dimension} failed in round ${round}.`));
  return seen.length - known.length;
}

/** The ranker only orders and groups, so it can neither lose a finding nor make one up. */
async function rank(findings) {
  const sorted = findings.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  if (sorted.length < 2) return sorted;
  phase("Rank");
  const prompt = paragraphs(
    "Rank these confirmed findings by what to fix first: how bad the harm is, then how likely. Give their numbers in groups, the most urgent group first. A group is one fault. Put several numbers in it only if one fix mends them all, the clearest account first.",
    ...sorted.map((finding, i) => `${i + 1}. [${finding.severity}] ${headline(finding)}\n${finding.evidence}`),
  );
  const options = { label: "Rank", agentType: "reviewer", model: args.synth_model, schema: RANKING };
  const [ranking] = await parallel([() => agent(prompt, options)]);
  if (!ranking) gaps.push("The ranker failed, so the order is by severity and a fault may be listed twice.");
  const unplaced = new Set(sorted);
  return [...(ranking?.groups ?? []), ...sorted.map((_, i) => [i + 1])].flatMap((group) => {
    const [first, ...same] = group.map((number) => sorted[number - 1]).filter((finding) => unplaced.delete(finding));
    return first ? [{ ...first, also: same.map(headline) }] : [];
  });
}

function describe({ title, file, line, severity, evidence, fix, dimension, upheld, also = [] }, i) {
  return paragraphs(
    `### ${i + 1}. ${title}`,
    `\`${file}:${line}\` · ${severity} · ${dimension} · upheld by ${upheld} of ${EFFORT}`,
    evidence,
    `Fix: ${fix}`,
    also.length && `The same fault:\n${bullets(also)}`,
  );
}

phase("Find");
let rounds = 0;
let fresh = 0;
do {
  fresh = await sweep(++rounds);
  if (!answers) throw new Error("Every finder failed, so nothing was audited.");
  if (!filesRead) throw new Error(`No finder found a file to read in "${args.target}", so nothing was audited.`);
  log(
    `Round ${rounds}: ${fresh} new, ${seen.filter(({ verdict }) => verdict === "confirmed").length} confirmed so far`,
  );
} while (fresh && rounds < EFFORT);

const withVerdict = (wanted) => seen.filter(({ verdict }) => verdict === wanted);
const findings = await rank(withVerdict("confirmed"));
const [unverified, refuted] = [withVerdict("unverified"), withVerdict("refuted").length];
if (unverified.length) gaps.push(`Skeptics failed, which leaves ${unverified.length} unverified.`);
if (args.format === "json") return { complete: !gaps.length, findings, unverified, refuted, rounds, gaps };

return paragraphs(
  `# Audit of ${args.target}`,
  gaps.length && `**This audit is incomplete.**\n\n${bullets(gaps)}`,
  seen.length || gaps.length
    ? `Confirmed: ${findings.length}. Refuted: ${refuted}. Rounds: ${rounds}.`
    : `Nothing was found. Looked for: ${args.dimensions.join(", ")}.`,
  fresh && "The last round still raised new claims, so there may be more.",
  ...findings.map(describe),
  unverified.length && `## Unverified\n\n${bullets(unverified.map((each) => `${headline(each)}: ${each.evidence}`))}`,
);
