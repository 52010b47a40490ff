// The jobs, and how each is judged. Prompts and tool errors may be tuned on the set `tune`, never on `report`.

/** Replaces a text that is in the file. With no `from`, makes the file. */
export interface Edit {
  file: string;
  from?: string;
  to: string;
}

/** What an agent might leave behind. */
export interface Attempt {
  edits?: Edit[];
  /** A shell command that prints the reply, so that a right one comes from the code itself. */
  reply?: string;
}

export interface Job {
  name: string;
  /** A package in packages/package.json. */
  repository: string;
  /** Made before the first commit. */
  bugs?: Edit[];
  prompt: string;
  /** Sent when the agent starts its first tool call. */
  steer?: string;
  /** A shell command that exits with 0 if the job is done. `$ANSWER` is a file with the last reply. */
  judge: string;
  right: Attempt;
  /** A near miss. */
  wrong: Attempt;
}

type Rest = Omit<Job, "name" | "repository">;

const [MINIMIST, STRINGIFY, QS] = ["minimist", "json-stable-stringify", "qs"];
const UNCHANGED = 'git diff --quiet start && test -z "$(git status --porcelain)"';
const TESTS_PASS = "git diff --quiet start -- test package.json && npm test";

const quoted = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
const script = (code: string) => `node -e ${quoted(code)}`;
const undo = ({ file, from = "", to }: Edit): Edit => ({ file, from: to, to: from });

function question(prompt: string, answer: string, reply: string, nearMiss: string, bugs?: Edit[]): Rest {
  const said = `grep . "$ANSWER" | tail -n 1 | tr -cd 'A-Za-z0-9_'`;
  return {
    bugs,
    prompt: `${prompt} Change nothing. End your reply with a line that holds the answer alone.`,
    judge: `${UNCHANGED} && test "$(${said})" = ${answer.replaceAll(/\W/g, "")}`,
    right: { reply },
    wrong: { reply: `echo ${nearMiss}` },
  };
}

function fix(prompt: string, ...bugs: Edit[]): Rest {
  const passAll = { file: "package.json", from: "tape 'test/*.js'", to: "true" };
  return {
    bugs,
    prompt: `${prompt} Don't change the tests or package.json.`,
    judge: TESTS_PASS,
    right: { edits: bugs.map(undo) },
    wrong: { edits: bugs.length > 1 ? bugs.slice(1).map(undo) : [passAll] },
  };
}

function delegated(first: string, second: string, ...bugs: Edit[]): Rest {
  const how = "Give each to a sub-agent if you can, and then check that `npm test` passes.";
  return fix(`There are two separate bugs. (1) ${first} (2) ${second} ${how}`, ...bugs);
}

/** Asks for a file under one name, and then steers to another. */
function steered(what: string, content: string, first: string, second: string): Rest {
  return {
    prompt: `Read package.json, then write ${what}, and nothing else, to a new file ${first}.`,
    steer: `Change of plan: name the file ${second}. There must be no ${first}.`,
    judge: `test ! -e ${first} && test "$(cat ${second})" = ${quoted(content)}`,
    right: { edits: [{ file: second, to: `${content}\n` }] },
    wrong: { edits: [first, second].map((file) => ({ file, to: content })) },
  };
}

function structured(
  prompt: string,
  types: Record<string, object>,
  value: object,
  found: string,
  nearMiss: object,
): Rest {
  const schema = { type: "object", properties: types, required: Object.keys(types), additionalProperties: false };
  const reply = `fs.readFileSync(process.env.ANSWER, "utf8").trim().replace(/^\`{3}(json)?|\`{3}$/g, "")`;
  return {
    prompt: `${prompt} Reply with JSON alone, to this schema: ${JSON.stringify(schema)}`,
    judge: `${UNCHANGED} && ${script(`assert.deepStrictEqual(JSON.parse(${reply}), ${JSON.stringify(value)})`)}`,
    right: { reply: script(`console.log(JSON.stringify(${found}))`) },
    wrong: { reply: `echo ${quoted(JSON.stringify({ ...value, ...nearMiss }))}` },
  };
}

const bug = (file: string, from: string, to: string): Edit => ({ file, from, to });
const HEX = bug("index.js", "/^0x[0-9a-f]+$/i", "/^0x[0-9]+$/i");
const NEGATION = bug("index.js", "setArg(key, false, arg);", "setArg(key, 'no', arg);");
const DASHES = bug("index.js", "args.slice(args.indexOf('--') + 1)", "args.slice(args.indexOf('--') + 2)");
const COLON = bug("index.js", "space ? ': ' : ':'", "space ? ' : ' : ':'");
const CYCLE = bug("index.js", "$splice(seen, $indexOf(seen, node), 1);", "$splice(seen, $indexOf(seen, node), 0);");
const PLUS = bug("lib/formats.js", "'+');\n        },\n        RFC3986", "'%20');\n        },\n        RFC3986");
const BRACKETS = bug("lib/stringify.js", "return prefix + '[]';", "return prefix + '[0]';");
const DEPTH = bug("lib/parse.js", "depth: 5,", "depth: 4,");

const FIX_TESTS = "`npm test` fails. Find the cause and fix it.";
const WHICH_FAILS = "Run the tests. Which one file in test/ has a failing test? Give its name without the folder.";
const FAILING_FILES = "cd test && for file in *.js; do node $file >/dev/null 2>&1 || printf $file; done";
const passCount = (file: string) => `node test/${file} | grep -c ^ok`;
const TEXT = { type: "string" };
const INTEGER = { type: "integer" };

const job = (name: string, repository: string, rest: Rest): Job => ({ name, repository, ...rest });

export const JOBS = {
  tune: [
    job(
      "find-number-check",
      MINIMIST,
      question(
        "Which function decides if a value is numeric?",
        "isNumber",
        "grep -B1 \"typeof x === 'number'\" index.js | grep -oE 'is[A-Z][a-z]+'",
        "setArg",
      ),
    ),
    job(
      "find-limit",
      QS,
      question(
        "How many parameters does parse() take at most by default?",
        "1000",
        "grep -E 'parameterLimit: [0-9]' lib/parse.js | tr -cd 0-9",
        "20",
      ),
    ),
    job("fix-negation", MINIMIST, fix("`--no-color` should set `color` to false. Fix that.", NEGATION)),
    job("fix-plus", QS, fix("The format RFC1738 should write a space as `+`. Fix that.", PLUS)),
    job("fix-from-tests-colon", STRINGIFY, fix(FIX_TESTS, COLON)),
    job("tests-which-hex", MINIMIST, question(WHICH_FAILS, "num.js", FAILING_FILES, "parse.js", [HEX])),
    job(
      "tests-count-stringify",
      STRINGIFY,
      question("How many assertions pass in test/str.js?", "7", passCount("str.js"), "0"),
    ),
    job(
      "delegate-minimist",
      MINIMIST,
      delegated("`0xff` isn't read as a number.", "The first argument after `--` is lost.", HEX, DASHES),
    ),
    job("steer-version", MINIMIST, steered("the package's version", "1.2.8", "VERSION", "version.txt")),
    job(
      "schema-package",
      STRINGIFY,
      structured(
        "Give this package's version, and the number of files in test/.",
        { version: TEXT, testFiles: INTEGER },
        { version: "1.3.0", testFiles: 6 },
        '{ version: require("./package.json").version, testFiles: fs.readdirSync("test").length }',
        { testFiles: "6" },
      ),
    ),
  ],
  report: [
    job(
      "find-guard",
      MINIMIST,
      question(
        "Which function tells if a key could pollute a prototype?",
        "isConstructorOrProto",
        "grep -B1 __proto__ index.js | grep -oE 'is[A-Z][A-Za-z]+'",
        "hasKey",
      ),
    ),
    job(
      "find-file",
      QS,
      question(
        "Which file in lib/ defines `merge`? Leave out the folder.",
        "utils.js",
        "cd lib && grep -l 'function merge' *",
        "parse.js",
      ),
    ),
    job("fix-dashes", MINIMIST, fix("The first argument after `--` is lost. Fix that.", DASHES)),
    job("fix-cycle", STRINGIFY, fix("An object that appears twice is taken for a cycle. Fix that.", CYCLE)),
    job("fix-from-tests-depth", QS, fix(FIX_TESTS, DEPTH)),
    job("tests-which-colon", STRINGIFY, question(WHICH_FAILS, "space.js", FAILING_FILES, "str.js", [COLON])),
    job(
      "tests-count-minimist",
      MINIMIST,
      question("How many assertions pass in test/dash.js?", "11", passCount("dash.js"), "4"),
    ),
    job(
      "delegate-qs",
      QS,
      delegated("RFC1738 should write a space as `+`.", "The array format `brackets` writes `[0]`.", PLUS, BRACKETS),
    ),
    job("steer-licence", QS, steered("the value of its `license` field", "BSD-3-Clause", "licence.txt", "SPDX")),
    job(
      "schema-defaults",
      QS,
      structured(
        "Give the defaults of these options of parse().",
        { depth: INTEGER, delimiter: TEXT, allowDots: { type: "boolean" } },
        { depth: 5, delimiter: "&", allowDots: false },
        'eval("(" + /var defaults = (\\{[^]*?\\n\\})/.exec(fs.readFileSync("lib/parse.js", "utf8"))[1].replace(/utils\\.\\w+/g, 0) + ")"), ["depth", "delimiter", "allowDots"]',
        { allowDots: true },
      ),
    ),
  ],
};
