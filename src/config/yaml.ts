import {
  Composer,
  CST,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  Parser,
  type Scalar,
  visit,
  type Document as YamlDocument,
} from "yaml";
import { messageOf, refusal } from "../../protocol/errors.ts";
import { oneLine } from "../../protocol/format/text.ts";
import { isTooDeep, MAX_DEPTH, MAX_VALUES, TOO_DEEP, TOO_MANY } from "../../protocol/validate.ts";
import { type Document, locationIn, parseJsonDocument } from "./document.ts";

/** The library's own check compares each key with all before it. */
function repeatedKey(document: YamlDocument): Scalar | undefined {
  let repeated: Scalar | undefined;
  visit(document, {
    Map(_key, { items }) {
      const seen = new Set<unknown>();
      const keys = items.map(({ key }) => key).filter((key) => isScalar(key));
      repeated ??= keys.find(({ value }) => seen.has(value) || !seen.add(value));
    },
  });
  return repeated;
}

/** Makes the error to throw, from an offset in the text and a cause. */
type Wrong = (offset: number, cause: string) => Error;

const STARTS_A_VALUE = new Set([CST.SCALAR, '"', "'", "*", "-", "[", "{"]);

/** The lexer is several times as quick as the parser, so it runs first and finds a text that has too much. */
function lexemesOf(text: string, wrong: Wrong): string[] {
  const lexemes: string[] = [];
  let values = 0;
  for (const lexeme of new Lexer().lex(text)) {
    const isPlainText = lexemes.at(-1) === CST.SCALAR;
    if (!isPlainText && STARTS_A_VALUE.has(lexeme.charAt(0)) && ++values > MAX_VALUES) throw wrong(0, TOO_MANY);
    lexemes.push(lexeme);
  }
  return lexemes;
}

/** The library's parser, fed by hand so that it stops where the text gets too deep. */
function* boundedTokens(text: string, wrong: Wrong): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of text.length > MAX_VALUES ? lexemesOf(text, wrong) : new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The stack also holds the document, and the scalar being read.
    if (parser.stack.length > MAX_DEPTH + 2) throw wrong(parser.offset, TOO_DEEP);
  }
  yield* parser.end();
}

/** Text that was pasted from a page brings things that the parser's own words don't point to. */
function pastedIn(rest: string): string {
  if (rest.startsWith("```")) return ". Remove the ``` lines around it";
  return /^.*\u00a0/.test(rest) ? ". This line has a no-break space: type a plain one" : "";
}

/** YAML's tree and its value. */
export function parseYaml(text: string, wrong: Wrong) {
  const invalid = (offset: number, cause: string) => wrong(offset, `not valid YAML: ${cause}.`);
  const options = { merge: true, uniqueKeys: false, logLevel: "error" } as const;
  const [document, second] = new Composer(options).compose(boundedTokens(text, wrong), true, text.length);
  if (!document) throw invalid(0, "it has no document");
  const [error] = document.errors;
  if (error) throw invalid(error.pos[0], error.message + pastedIn(text.slice(error.pos[0])));
  if (second) throw wrong(second.range[0], "a second YAML document starts here, and a file may have only one.");
  let value: unknown;
  try {
    value = document.toJS();
  } catch (cause) {
    throw cause instanceof RangeError ? wrong(0, TOO_DEEP) : invalid(0, messageOf(cause));
  }
  // An alias inside its own anchor is endlessly deep.
  if (isTooDeep(value)) throw wrong(0, TOO_DEEP);
  const repeated = repeatedKey(document);
  if (repeated) throw invalid(repeated.range?.[0] ?? 0, `the key "${oneLine(String(repeated.value))}" is given twice`);
  return { tree: document.contents, value };
}

/** `firstLine` is for YAML that stands inside another file, such as frontmatter or a fenced block. */
export async function parseYamlDocument(file: string, text: string, firstLine = 1): Promise<Document> {
  const position = (offset = 0) => locationIn(file, text, offset, firstLine);
  // A lone CR ends a line in YAML, but not for this parser.
  const { tree, value } = parseYaml(text.replace(/\r(?!\n)/g, "\n"), (offset, cause) =>
    refusal("config_validation_error", [`${position(offset)}: ${cause}`]),
  );
  return {
    value,
    locate(path) {
      let node: unknown = tree;
      let offset = tree?.range[0];
      for (const step of path) {
        const pair = isMap(node)
          ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step)
          : undefined;
        node = pair ? pair.value : isSeq(node) ? node.items[Number(step)] : undefined;
        const start = pair?.key ?? node;
        if (isNode(start)) offset = start.range?.[0];
      }
      return position(offset);
    },
  };
}

/** Parsing can cost more than a run, and a workflow that is a node of another is read again at each call. */
const recent: { file: string; text: string; document: Document }[] = [];
const MAX_KEPT = 16;
const MAX_KEPT_BYTES = 256 * 1024;

/** The document may be shared, so it must not be changed. */
export async function parseDataFile(file: string, text: string): Promise<Document> {
  const kept = recent.find((each) => each.file === file && each.text === text);
  if (kept) return kept.document;
  const document = /\.jsonc?$/i.test(file) ? parseJsonDocument(file, text) : await parseYamlDocument(file, text);
  if (text.length <= MAX_KEPT_BYTES && recent.push({ file, text, document }) > MAX_KEPT) recent.shift();
  return document;
}
