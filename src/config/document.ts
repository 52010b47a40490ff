import { isMap, isNode, isScalar, isSeq } from "yaml";
import { refusal } from "../../protocol/errors.ts";
import { type Document, parseJsonDocument, placeIn } from "./json-document.ts";
import { parseYaml } from "./yaml.ts";

/** `firstLine` is for YAML that stands inside another file, such as frontmatter or a fenced block. */
export async function parseYamlDocument(file: string, text: string, firstLine = 1): Promise<Document> {
  const place = (offset = 0) => placeIn(file, text, offset, firstLine);
  // A lone CR ends a line in YAML, but not for this parser.
  const { tree, value } = parseYaml(text.replace(/\r(?!\n)/g, "\n"), (offset, cause) =>
    refusal("config_validation_error", [`${place(offset)}: ${cause}`]),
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
      return place(offset);
    },
  };
}

/** Parsing can cost more than a run, and a workflow that is a node of another is read again at each call. */
const recent: { file: string; text: string; document: Document }[] = [];
const MAX_KEPT = 16;
const LARGEST_KEPT = 256 * 1024;

/** The document may be shared, so it must not be changed. */
export async function parseDataFile(file: string, text: string): Promise<Document> {
  const kept = recent.find((each) => each.file === file && each.text === text);
  if (kept) return kept.document;
  const document = /\.jsonc?$/i.test(file) ? parseJsonDocument(file, text) : await parseYamlDocument(file, text);
  if (text.length <= LARGEST_KEPT && recent.push({ file, text, document }) > MAX_KEPT) recent.shift();
  return document;
}
