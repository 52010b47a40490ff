import { messageOf, refusal } from "../../../protocol/errors.ts";
import { type Document, parseJsonDocument, placeIn } from "../../core/json-document.ts";

/** `firstLine` is for YAML that stands inside another file, such as frontmatter or a fenced block. */
export async function parseYamlDocument(file: string, text: string, firstLine = 1): Promise<Document> {
  const { isMap, isNode, isScalar, isSeq, parseDocument } = await import("yaml");
  const parsed = parseDocument(text, { merge: true, prettyErrors: false });
  const place = (offset = 0) => placeIn(file, text, offset, firstLine);
  const [error] = parsed.errors;
  if (error) throw refusal("config_validation_error", [`${place(error.pos[0])}: not valid YAML: ${error.message}.`]);
  let value: unknown;
  try {
    value = parsed.toJS();
  } catch (cause) {
    throw refusal("config_validation_error", [`${place()}: not valid YAML: ${messageOf(cause)}.`]);
  }
  return {
    value,
    locate(path) {
      let node: unknown = parsed.contents;
      let offset = parsed.contents?.range[0];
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

export async function parseDataFile(file: string, text: string): Promise<Document> {
  return /\.jsonc?$/i.test(file) ? parseJsonDocument(file, text) : parseYamlDocument(file, text);
}
