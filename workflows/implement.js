export const meta = {
  name: "implement",
  description: "Plan a change, build it in parallel, review and fix it, and hold it to the tests and the spec",
  phases: ["Recon", "Blueprint", "Build", "Review", "Fix", "Gate"],
  args: {
    spec: { type: "string", minLength: 1, required: true, description: "Requirements, contracts and non-goals" },
    target: { type: "string", minLength: 1, default: ".", description: "The directory to work in" },
    depth: { type: "string", enum: ["quick", "normal", "deep"], default: "normal" },
    test: { type: "string", minLength: 1, description: "The command that runs the tests. Found if left out." },
    recon_model: { type: "string" },
    build_model: { type: "string" },
    finder_model: { type: "string" },
    skeptic_model: { type: "string" },
    synth_model: { type: "string" },
  },
};

const EFFORT = { quick: 1, normal: 2, deep: 3 }[args.depth];
const AN_HOUR = 60 * 60 * 1000;

const QUESTIONS = [
  [
    "the code",
    "Which files and functions does the change touch, what can it reuse, and what command runs their tests?",
  ],
  [
    "conventions",
    "How does this project name things, handle errors, and write tests and docs? Cite an example of each.",
  ],
  [
    "dependents",
    "Who calls or relies on what will change, and what could break: stored data, config, public interfaces?",
  ],
].slice(0, EFFORT);

const LENSES = [
  "wrong behaviour, and parts of the spec that are missing",
  "mismatches between the changed files, and with their callers",
  "edge cases, error handling and security",
].slice(0, EFFORT);

const text = { type: "string" };
const list = (items, limits) => ({ type: "array", items, ...limits });
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const BLUEPRINT = object({
  contracts: text,
  workstreams: list(object({ name: text, files: list(text, { minItems: 1 }), work: text }), {
    minItems: 1,
    maxItems: 3,
  }),
  test_command: text,
});
const WORK_DONE = object({ done: text, left: list(text) });
const VERDICT = object({ unmet: list(text), summary: text });

const bullets = (lines) => lines.map((line) => `- ${line}`).join("\n");
const paragraphs = (...parts) => parts.filter(Boolean).join("\n\n");
const spec = `<spec>\n${args.spec}\n</spec>\nThe work is in: ${args.target}`;

const partsOf = (path) => path.split(/[\\/]/).filter((part) => part && part !== ".");
/** Case is ignored, as some file systems do. */
const holds = (outer, inner) =>
  partsOf(outer).every((part, i) => part.toLowerCase() === partsOf(inner)[i]?.toLowerCase());

function problemsWith({ workstreams }) {
  const claims = workstreams.flatMap((stream) => stream.files.map((path) => ({ stream, path })));
  return claims.flatMap(({ stream, path }, i) => {
    if (/^[\\/~]|[*?]|^\s*$/.test(path) || partsOf(path).includes(".."))
      return [`"${path}" is not a plain path inside the working directory.`];
    return claims
      .slice(0, i)
      .filter((other) => other.stream !== stream && (holds(other.path, path) || holds(path, other.path)))
      .map((other) => `"${other.stream.name}" (${other.path}) and "${stream.name}" (${path}) overlap.`);
  });
}

async function drawBlueprint(findings, rejected) {
  const blueprint = await agent(
    paragraphs(
      "Write the blueprint for a change. Builders will carry it out at the same time, each seeing only the spec and the blueprint, and unable to ask you or each other.",
      spec,
      `<recon>\n${findings}\n</recon>`,
      "In `contracts`, pin all that crosses files: names, signatures, data shapes, errors, and the conventions to follow. Split the work into 1 to 3 workstreams, and prefer one unless the parts are large and independent. `files` lists every file or folder that a workstream creates or changes, tests and docs too, as plain paths from the working directory. A builder can write nothing else, and no path may belong to two workstreams.",
      "`test_command` is the project's own command for the tests that cover this work. It is run in the working directory and must end by itself. Leave it empty only if there is no way to run tests.",
      rejected &&
        `This blueprint was refused:\n${JSON.stringify(rejected)}\nMend these faults:\n${bullets(problemsWith(rejected))}`,
    ),
    {
      label: rejected ? "Mend the blueprint" : "Blueprint",
      agentType: "planner",
      model: args.synth_model,
      schema: BLUEPRINT,
    },
  );
  if (!blueprint) throw new Error("The architect failed. Nothing was changed.");
  const problems = problemsWith(blueprint);
  if (!problems.length) return blueprint;
  if (rejected) throw new Error(`The blueprint was refused twice. Nothing was changed.\n${bullets(problems)}`);
  console.warn(`The blueprint was refused: ${problems.join(" ")}`);
  return drawBlueprint(findings, blueprint);
}

/** Undefined outside a git repository. */
const uncommitted = () =>
  changes({ base: "HEAD" }).then(
    ({ files }) => files.map(({ path }) => path),
    () => undefined,
  );

const gaps = [];

phase("Recon");
const recon = await pipeline(QUESTIONS, ([topic, question]) =>
  agent(
    paragraphs(
      "Someone is about to implement this spec. Answer one question for them from the code, with paths, lines and exact signatures. Don't design the change.",
      spec,
      question,
    ),
    { label: `Recon: ${topic}`, agentType: "explorer", model: args.recon_model },
  ),
);
if (!recon.some(Boolean)) throw new Error("All recon failed. Nothing was changed.");
gaps.push(...QUESTIONS.filter((_, i) => !recon[i]).map(([topic]) => `Recon of ${topic} failed.`));

phase("Blueprint");
const { contracts, workstreams, test_command } = await drawBlueprint(paragraphs(...recon));
const planned = workstreams.flatMap(({ files }) => files);
const command = args.test ?? test_command.trim();
const runTests = () => (command ? runCheck(command) : undefined);
const blueprint = `<blueprint>\n${paragraphs(
  contracts,
  ...workstreams.map(({ name, files, work }) => `## ${name} (${files.join(", ")})\n${work}`),
)}\n</blueprint>`;

phase("Build");
const before = await uncommitted();
// Builders get no shell, since a command could write outside their files.
const built = await pipeline(workstreams, ({ name, files }) =>
  agent(
    paragraphs(
      `Build the workstream "${name}" of this blueprint, whole and with its tests. You may write only: ${files.join(", ")}`,
      spec,
      blueprint,
      "The other workstreams are being built right now, so their files may be missing or half done. Keep to the contracts exactly, even where you would have chosen otherwise. You can't run commands: the tests are run after you. In `left`, list what you could not do, such as a change to another file, a deletion or an installation.",
    ),
    {
      label: `Build: ${name}`,
      agentType: "builder",
      model: args.build_model,
      allowedTools: ["Read", "Grep", "Glob", "Edit", "Write"],
      writes: files,
      timeoutMs: AN_HOUR,
      schema: WORK_DONE,
    },
  ),
);
const unbuilt = workstreams.filter((_, i) => !built[i]).map(({ name }) => `"${name}"`);
if (unbuilt.length)
  throw new Error(
    `The builder of ${unbuilt.join(" and ")} failed, and the change is half made. Resume the run to go on.`,
  );

phase("Review");
let tests = await runTests();
const review = await workflow(
  { scriptPath: "audit.js" },
  {
    target: planned.join(", "),
    dimensions: LENSES,
    context: paragraphs(
      "These files were just written or changed to meet this spec. Older faults don't count.",
      spec,
      blueprint,
    ),
    depth: args.depth,
    format: "json",
    finder_model: args.finder_model,
    skeptic_model: args.skeptic_model,
    synth_model: args.synth_model,
  },
);
gaps.push(...review.gaps);

const faults = [
  ...[...review.findings, ...review.unverified].map(
    ({ file, line, title, evidence, fix, verdict }) =>
      `${file}:${line} ${title} (${verdict}). ${evidence} Suggested: ${fix}`,
  ),
  ...built.flatMap(({ left }) => left.map((item) => `A builder left this undone: ${item}`)),
  ...(tests && !tests.ok ? [tests.output] : []),
];
let fixed;
if (faults.length) {
  phase("Fix");
  fixed = await agent(
    paragraphs(
      "Mend these faults in a change that was just built. You now work alone, and may change any file that a fault requires.",
      bullets(faults),
      spec,
      blueprint,
      `Confirm each fault before you touch it, and fix its cause. Never weaken, skip or delete a test to make it pass, and don't commit.${command ? ` Check your work with: ${command}` : ""}\nIn \`left\`, list what you did not mend, and why.`,
    ),
    {
      label: "Fix",
      agentType: "builder",
      model: args.build_model,
      allowedTools: ["Read", "Grep", "Glob", "Edit", "Write", "Bash"],
      timeoutMs: AN_HOUR,
      schema: WORK_DONE,
    },
  );
  if (!fixed) throw new Error(`The fixer failed. Resume the run to go on. Still open:\n${bullets(faults)}`);
}

phase("Gate");
if (fixed) tests = await runTests();
const strays = ((await uncommitted()) ?? []).filter(
  (path) => !before?.includes(path) && !planned.some((own) => holds(own, path)),
);
const account = paragraphs(
  `## Built\n\n${bullets(workstreams.map(({ name, files }, i) => `${name} (${files.join(", ")}): ${built[i].done}`))}`,
  `## Review\n\nConfirmed: ${review.findings.length}. Refuted: ${review.refuted}.`,
  fixed && `Fixed: ${fixed.done}`,
  fixed?.left.length && `Not fixed:\n${bullets(fixed.left)}`,
  strays.length && `Changed outside the blueprint:\n${bullets(strays.slice(0, 50))}`,
  gaps.length && `## Incomplete\n\n${bullets(gaps)}`,
);
const failGate = (why) =>
  new Error(paragraphs(`The gate failed. ${why}`, "The changes stay in the working directory.", account));

// The exit code decides, so no model can talk its way past a failing test.
if (tests && !tests.ok) throw failGate(tests.output);
const verdict = await agent(
  paragraphs(
    "Judge whether a finished change meets its spec. Go through the spec one requirement at a time, and find the code that meets it.",
    spec,
    `What its authors say, which is no evidence:\n<account>\n${account}\n</account>`,
    tests
      ? `\`${command}\` passes. Check that the tests cover the spec, and that none was weakened.`
      : "No tests were run.",
    "In `unmet`, list each requirement that is missing, stubbed or wrong, with its path and line. Wishes that the spec doesn't state don't belong there.",
  ),
  { label: "Judge against the spec", agentType: "verifier", model: args.synth_model, schema: VERDICT },
);
if (!verdict) throw failGate("The judge failed, so nobody checked the change against the spec.");
if (verdict.unmet.length) throw failGate(`The spec is not met:\n${bullets(verdict.unmet)}`);

return paragraphs(
  tests ? `# Implemented\n\n\`${command}\` passes.` : "# Implemented, but unverified\n\nNo tests were found to run.",
  verdict.summary,
  account,
);
